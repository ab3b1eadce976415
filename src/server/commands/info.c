/* INFO: the fields of Redis's that clients and exporters read, and Seawall's own figures. */
#include "server/commands/commands.h"

#include "base/clock.h"
#include "server/shared.h"
#include "server/worker.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

struct report {
    const struct server *server;
    const char *redis_version;
    struct buffer text;
    /* The metrics are visited once, so that all sections agree. */
    struct buffer clients, stats, own;
    struct node_metrics node;
    uint64_t hits, misses;
};

static void add_field(struct buffer *text, const char *name, uint64_t value)
{
    buffer_printf(text, "%s:%" PRIu64 "\r\n", name, value);
}

/* One line. A colon in a shard's address would end the field's name. */
static void add_owner(struct buffer *text, const struct metric_set *set)
{
    buffer_printf(text, "%s_", metric_scope_label(set->scope));
    for (const char *at = set->owner; *at; at++)
        buffer_append_byte(text, (char)(*at == ':' ? '_' : *at));
    for (unsigned i = 0; i < set->count; i++) {
        buffer_printf(text, "%c%s", i == 0 ? ':' : ',', set->metrics[i].name);
        if (set->metrics[i].kind == METRIC_HISTOGRAM)
            buffer_printf(text, "_sum=%" PRIu64 ",%s_count", metric_histogram(set, i).sum,
                          set->metrics[i].name);
        buffer_printf(text, "=%" PRIu64, metric_value(set, i));
    }
    buffer_append(text, TEXT("\r\n"));
}

static void add_metrics(void *context, const struct metric_set *set)
{
    struct report *report = context;
    if (set->scope == METRIC_NODE)
        memcpy(&report->node, set->values, sizeof report->node);
    if (set->scope == METRIC_CACHE) {
        struct cache_metrics cache;
        memcpy(&cache, set->values, sizeof cache);
        report->hits += cache.memory_hits;
        report->misses += cache.misses;
    }
    if (set->owner) {
        add_owner(&report->own, set);
        return;
    }
    for (unsigned i = 0; i < set->count; i++) {
        struct buffer *text =
            set->metrics[i].kind == METRIC_GAUGE ? &report->clients : &report->stats;
        add_field(set->scope == METRIC_SERVER ? text : &report->own, set->metrics[i].name,
                  metric_value(set, i));
    }
}

static void add_server(struct report *report)
{
    const struct server *server = report->server;
    const struct addresses *listen = &server->config->listen;
    uint16_t port = 0;
    for (size_t i = 0; i < listen->count && port == 0; i++)
        port = listen->items[i].path ? 0 : listen->items[i].port;
    uint64_t uptime_s = (uint64_t)(clock_now_ms() - server->started_ms) / 1000;

    buffer_printf(&report->text, "redis_version:%s\r\n", report->redis_version);
    add_field(&report->text, "arch_bits", 8 * sizeof(void *));
    add_field(&report->text, "process_id", (uint64_t)getpid());
    buffer_printf(&report->text, "run_id:%s\r\n", server->run_id);
    add_field(&report->text, "tcp_port", port);
    add_field(&report->text, "uptime_in_seconds", uptime_s);
    add_field(&report->text, "uptime_in_days", uptime_s / 86400);
    add_field(&report->text, "threads", server->worker_count);
}

static void add_clients(struct report *report)
{
    buffer_append(&report->text, buffer_text(&report->clients));
    add_field(&report->text, "maxclients", report->server->max_clients);
}

static void add_memory(struct report *report)
{
    uint64_t used = report->node.memory_used_bytes;
    add_field(&report->text, "used_memory", used);
    buffer_printf(&report->text, "used_memory_human:%.2fM\r\n", (double)used / (1 << 20));
    add_field(&report->text, "maxmemory", report->node.memory_budget_bytes);
}

static void add_stats(struct report *report)
{
    buffer_append(&report->text, buffer_text(&report->stats));
    add_field(&report->text, "keyspace_hits", report->hits);
    add_field(&report->text, "keyspace_misses", report->misses);
    add_field(&report->text, "evicted_keys", report->node.memory_evictions);
}

static void add_cpu(struct report *report)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    buffer_printf(&report->text, "used_cpu_sys:%ld.%06ld\r\nused_cpu_user:%ld.%06ld\r\n",
                  usage.ru_stime.tv_sec, usage.ru_stime.tv_usec, usage.ru_utime.tv_sec,
                  usage.ru_utime.tv_usec);
}

static void add_seawall(struct report *report)
{
    buffer_append(&report->text, buffer_text(&report->own));
}

static void add_keyspace(struct report *report)
{
    if (report->node.memory_entries > 0)
        buffer_printf(&report->text, "db0:keys=%" PRIu64 ",expires=0,avg_ttl=0\r\n",
                      report->node.memory_entries);
}

static const struct section {
    const char *title;
    const char *constants;
    void (*add)(struct report *report); /* or NULL */
} sections[] = {
    {"Server",
     "redis_mode:standalone\r\n"
     "seawall_version:" SEAWALL_VERSION "\r\nos:Linux\r\n",
     add_server},
    {"Clients", "blocked_clients:0\r\n", add_clients},
    {"Memory", "", add_memory},
    {"Persistence", "loading:0\r\naof_enabled:0\r\n", NULL},
    {"Stats", "", add_stats},
    {"Replication", "role:master\r\nconnected_slaves:0\r\n", NULL},
    {"CPU", "", add_cpu},
    {"Cluster", "cluster_enabled:0\r\n", NULL},
    {"Seawall", "", add_seawall},
    {"Keyspace", "", add_keyspace},
};

static bool is_wanted(const struct call *call, const struct section *section)
{
    for (size_t i = 1; i < call->count; i++) {
        struct text word = call->words[i];
        if (text_is(word, section->title) || text_is(word, "all") || text_is(word, "default") ||
            text_is(word, "everything"))
            return true;
    }
    return call->count == 1;
}

void command_info(const struct call *call)
{
    struct report report = {.redis_version = proxy_redis_version(call->worker->proxy),
                            .server = call->worker->server};
    worker_end_read(call->worker);
    insight_visit_metrics(report.server->insight, add_metrics, &report);
    for (const struct section *section = sections; section < sections + COUNT_OF(sections);
         section++) {
        if (!is_wanted(call, section))
            continue;
        buffer_printf(&report.text, "%s# %s\r\n%s", report.text.size > 0 ? "\r\n" : "",
                      section->title, section->constants);
        if (section->add)
            section->add(&report);
    }
    if (report.text.failed || report.clients.failed || report.stats.failed || report.own.failed)
        call_fail_memory(call);
    else
        resp_write_verbatim(call->out, call->resp3, buffer_text(&report.text));
    buffer_free(&report.text);
    buffer_free(&report.clients);
    buffer_free(&report.stats);
    buffer_free(&report.own);
}
