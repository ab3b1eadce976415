#include "redis/inspect.h"

#include "base/clock.h"
#include "lua_scripts.h"
#include "redis/command.h"
#include "redis/keyspace.h"
#include "redis/slot.h"
#include "redis/tracker.h"

#include <event2/event.h>

struct inspection {
    const struct config *config;
    const struct log *findings;
    struct redis_settings settings;
    struct keyspace keyspace;
    struct event_base *base;
    struct topology *topology;
    struct buffer troubles; /* the topology's warnings, each ending in NUL */
    struct exchange question;
    const struct peer *asked;
    struct error name; /* of the server that is asked */
};

static void note_trouble(void *context, enum log_level level, const char *line)
{
    struct inspection *inspection = context;
    if (level != LOG_LEVEL_INFO)
        buffer_append(&inspection->troubles, (struct text){line, strlen(line) + 1});
}

static void ignore_change(void *context)
{
    (void)context;
}

const char *redis_policy_risk(struct text policy)
{
    if (text_is(policy, "noeviction"))
        return "will store no more rows once it is full";
    if (text_is(policy, "allkeys-random"))
        return "may evict the change log, which clears every cache";
    return NULL;
}

static void judge_memory(const struct inspection *inspection, struct text info)
{
    struct text policy = redis_info_field(info, "maxmemory_policy");
    int64_t limit;
    if (!text_to_integer(redis_info_field(info, "maxmemory"), &limit) || limit == 0)
        return;
    const char *risk = redis_policy_risk(policy);
    if (risk)
        log_write(inspection->findings, LOG_LEVEL_WARNING,
                  "%s %s; set maxmemory-policy to volatile-lru", inspection->name.message, risk);
}

static void on_answer(struct exchange *exchange, struct text replies)
{
    struct inspection *inspection = CONTAINER_OF(exchange, struct inspection, question);
    const struct log *findings = inspection->findings;
    const struct peer *peer = inspection->asked;
    const char *name = inspection->name.message;
    inspection->asked = NULL;
    if (!replies.data) {
        log_write(findings, LOG_LEVEL_ERROR, "%s is unavailable: %s", name, peer->cause.message);
        return;
    }
    struct reply denied = reply_next(&replies);
    if (denied.type != '$')
        log_write(findings, LOG_LEVEL_ERROR, "%s runs no scripts: %s", name,
                  REDIS_ERROR_SHOW(denied));
    else if (denied.text.size > 0)
        log_write(findings, LOG_LEVEL_ERROR, "%s does not let this user run %.*s in the namespace",
                  name, (int)denied.text.size, denied.text.data);
    else
        log_write(findings, LOG_LEVEL_INFO, "%s is a primary and allows what Seawall needs", name);
    judge_memory(inspection, reply_next(&replies).text);
}

static void question(struct inspection *inspection, const struct peer *peer)
{
    const struct keyspace *keyspace = &inspection->keyspace;
    struct buffer *out = pipeline_output(peer->pipeline);
    REDIS_WRITE(out, "EVAL", LUA_INSPECT_SOURCE, "0", keyspace->entry_prefix->data,
                keyspace->log->data, peer->clustered ? "cluster" : "alone");
    REDIS_WRITE(out, "INFO", "memory");
    inspection->question = (struct exchange){on_answer, .replies = 2};
    inspection->asked = peer;
    error_set(&inspection->name, "Redis at %s:%u", peer->endpoint.host, peer->endpoint.port);
    pipeline_send(peer->pipeline, &inspection->question);
    while (inspection->asked)
        event_base_loop(inspection->base, EVLOOP_ONCE);
}

static void ignore_keys(void *context, const struct text *keys, size_t count)
{
    (void)context, (void)keys, (void)count;
}

static void ignore_moment(void *context, int64_t moment_ms)
{
    (void)context, (void)moment_ms;
}

/* The tracker itself warns of a server that refuses. */
static void inspect_tracking(struct inspection *inspection)
{
    struct tracker *tracker = tracker_create(
        inspection->base, &inspection->settings, inspection->topology, inspection->findings,
        &(struct tracker_news){ignore_keys, ignore_change, ignore_moment, NULL});
    if (!tracker) {
        log_write(inspection->findings, LOG_LEVEL_ERROR, "out of memory");
        return;
    }
    tracker_configure(tracker, inspection->config);
    while (!tracker_is_settled(tracker))
        event_base_loop(inspection->base, EVLOOP_ONCE);
    if (tracker_hears(tracker))
        log_write(inspection->findings, LOG_LEVEL_INFO, "Redis tracks the keys of aside caches");
    tracker_destroy(tracker);
}

/* Peers come and go while the loop runs, so each is found anew by its number. */
static const struct peer *find_primary(const struct topology *topology, unsigned number)
{
    const struct peer *peer = topology_next_primary(topology, NULL);
    for (; peer && number > 0; number--)
        peer = topology_next_primary(topology, peer);
    return peer;
}

static void inspect_servers(struct inspection *inspection)
{
    struct topology *topology = inspection->topology;
    while (!topology_is_settled(topology))
        event_base_loop(inspection->base, EVLOOP_ONCE);
    unsigned unserved = 0;
    int64_t now_ms = clock_now_ms();
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
        unserved += topology_route(topology, slot, now_ms).state == PEER_DOWN;

    /* A seed or a Sentinel that is down does no harm while the others lead to every primary. */
    const struct buffer *troubles = &inspection->troubles;
    for (size_t at = 0; at < troubles->size; at += strlen(troubles->data + at) + 1)
        log_write(inspection->findings, unserved ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, "%s",
                  troubles->data + at);
    if (unserved > 0 && (topology_is_clustered(topology) || troubles->size == 0))
        log_write(inspection->findings, LOG_LEVEL_ERROR,
                  "%u of the cluster's slots have no primary that answers", unserved);

    const struct peer *peer;
    for (unsigned number = 0; (peer = find_primary(topology, number)); number++)
        if (peer->state != PEER_DOWN && peer->established)
            question(inspection, peer);
    if (inspection->config->aside_count > 0)
        inspect_tracking(inspection);
}

void redis_inspect(const struct config *config, bool offline, const struct log *findings)
{
    if (config->redis.hosts.count == 0)
        return;
    struct inspection inspection = {.config = config, .findings = findings};
    struct log log = {note_trouble, &inspection};
    struct error error;
    if (!redis_settings_init(&inspection.settings, config, &error) ||
        !keyspace_init(&inspection.keyspace, config->namespace, &error)) {
        log_write(findings, LOG_LEVEL_ERROR, "%s", error.message);
    } else if (!offline) {
        if ((inspection.base = event_base_new()))
            inspection.topology =
                topology_create(inspection.base, &inspection.settings, &log, ignore_change, NULL);
        if (inspection.topology)
            inspect_servers(&inspection);
        else
            log_write(findings, LOG_LEVEL_ERROR, "cannot look at Redis: %m");
    }
    topology_destroy(inspection.topology);
    if (inspection.base)
        event_base_free(inspection.base);
    buffer_free(&inspection.troubles);
    keyspace_free(&inspection.keyspace);
    redis_settings_free(&inspection.settings);
}
