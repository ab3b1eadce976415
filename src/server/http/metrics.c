/* /metrics: every metric in Prometheus's text format, with times in seconds. */
#include "server/http/http.h"

#include "server/client.h"
#include "server/shared.h"
#include "server/worker.h"

#include <stdio.h>
#include <stdlib.h>

/* Prometheus wants a metric's samples together, so each collects apart until its scope ends. */
struct exposition {
    struct buffer text;
    struct buffer *families;
    unsigned count;
    enum metric_scope scope;
};

struct family {
    char name[128];
    double scale;
};

static struct family family_of(const struct metric *metric)
{
    static const struct {
        const char *suffix;
        double scale;
    } units[] = {{"_ms", 1e-3}, {"_us", 1e-6}, {"_ns", 1e-9}};
    struct family family = {.scale = 1};
    struct text name = text_of(metric->name);
    for (size_t i = 0; i < COUNT_OF(units) && family.scale == 1; i++) {
        if (text_is_between(name, TEXT(""), text_of(units[i].suffix))) {
            family.scale = units[i].scale;
            name.size -= strlen(units[i].suffix);
        }
    }
    snprintf(family.name, sizeof family.name, "seawall_%.*s%s%s", (int)name.size, name.data,
             family.scale == 1 ? "" : "_seconds", metric->kind == METRIC_COUNTER ? "_total" : "");
    return family;
}

static void add_escaped(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\\"\n", *text))
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, *text == '\n' ? 'n' : *text);
    }
}

/* `bound` is the label `le`, or NULL. */
static void add_sample(struct buffer *out, const char *name, const char *suffix,
                       const struct metric_set *set, const char *bound, double value)
{
    buffer_printf(out, "%s%s%s", name, suffix, set->owner || bound ? "{" : "");
    if (set->owner) {
        buffer_printf(out, "%s=\"", metric_scope_label(set->scope));
        add_escaped(out, set->owner);
        buffer_append(out, bound ? TEXT("\",") : TEXT("\""));
    }
    if (bound)
        buffer_printf(out, "le=\"%s\"", bound);
    buffer_printf(out, "%s %.15g\n", set->owner || bound ? "}" : "", value);
}

static void add_histogram(struct buffer *out, const struct family *family,
                          const struct metric_set *set, unsigned index)
{
    struct histogram histogram = metric_histogram(set, index);
    uint64_t count = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        char bound[32] = "+Inf";
        if (bucket + 1 < HISTOGRAM_BUCKETS)
            snprintf(bound, sizeof bound, "%.9g", (double)histogram_bound(bucket) * family->scale);
        count += histogram.buckets[bucket];
        add_sample(out, family->name, "_bucket", set, bound, (double)count);
    }
    add_sample(out, family->name, "_sum", set, NULL, (double)histogram.sum * family->scale);
    add_sample(out, family->name, "_count", set, NULL, (double)count);
}

static void end_scope(struct exposition *exposition)
{
    for (unsigned i = 0; i < exposition->count; i++) {
        buffer_append(&exposition->text, buffer_text(&exposition->families[i]));
        exposition->text.failed |= exposition->families[i].failed;
        buffer_free(&exposition->families[i]);
    }
    free(exposition->families);
    exposition->families = NULL;
    exposition->count = 0;
}

static void add_set(struct exposition *exposition, const struct metric_set *set)
{
    if (set->scope != exposition->scope)
        end_scope(exposition);
    exposition->scope = set->scope;
    if (!exposition->families &&
        !(exposition->families = calloc(set->count, sizeof(struct buffer)))) {
        exposition->text.failed = true;
        return;
    }
    exposition->count = set->count;
    for (unsigned i = 0; i < set->count; i++) {
        const struct metric *metric = &set->metrics[i];
        struct buffer *out = &exposition->families[i];
        struct family family = family_of(metric);
        if (out->size == 0)
            buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family.name, metric->help,
                          family.name, metric_kind_name(metric->kind));
        if (metric->kind == METRIC_HISTOGRAM)
            add_histogram(out, &family, set, i);
        else
            add_sample(out, family.name, "", set, NULL,
                       (double)metric_value(set, i) * family.scale);
    }
}

/* A set as it was, copied so that the engine's lock is not held while it is printed. */
struct snapshot {
    struct list link;
    struct metric_set set;
    uint64_t values[];
};

struct snapshots {
    struct list all;
    bool failed;
};

static void take_snapshot(void *context, const struct metric_set *set)
{
    struct snapshots *snapshots = context;
    const struct metric *last = &set->metrics[set->count - 1];
    size_t size = last->at * sizeof(uint64_t) +
                  (last->kind == METRIC_HISTOGRAM ? sizeof(struct histogram) : sizeof(uint64_t));
    struct snapshot *copy = malloc(sizeof *copy + size + (set->owner ? strlen(set->owner) + 1 : 0));
    snapshots->failed |= !copy;
    if (!copy)
        return;
    copy->set = *set;
    copy->set.values = memcpy(copy->values, set->values, size);
    if (set->owner)
        copy->set.owner = memcpy((char *)copy->values + size, set->owner, strlen(set->owner) + 1);
    list_append(&snapshots->all, &copy->link);
}

void http_get_metrics(const struct http_call *call)
{
    struct worker *worker = call->client->worker;
    struct snapshots snapshots = {0};
    struct exposition exposition = {0};
    list_init(&snapshots.all);
    worker_end_read(worker);
    insight_visit_metrics(worker->server->insight, take_snapshot, &snapshots);
    LIST_EACH(snapshot, &snapshots.all, struct snapshot, link) {
        add_set(&exposition, &snapshot->set);
        free(snapshot);
    }
    end_scope(&exposition);
    if (snapshots.failed || exposition.text.failed)
        http_refuse(&call->response, "503 Service Unavailable", "out of memory");
    else
        http_respond(&call->response, "200 OK", "text/plain; version=0.0.4; charset=utf-8",
                     buffer_text(&exposition.text));
    buffer_free(&exposition.text);
}
