/* The list of findings, and the incidents of the node, its origins and Redis. */
#include "insight/diagnosis.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    MIN_FAILED_QUERIES = 5,
    MIN_EVICTIONS = 100,
    MIN_WASTE_BYTES = 64 << 20, /* an empty Redis occupies ten times what it uses */
};

const char *finding_phrase(struct error *room, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(room->message, sizeof room->message, format, arguments);
    va_end(arguments);
    return room->message;
}

json_t *findings_add(struct findings *findings, struct finding finding)
{
    const struct series *subject = finding.subject;
    const char *label = subject ? metric_scope_label(subject->scope) : NULL;
    json_t *object = json_pack("{ssssss}", "kind", finding.kind, "evidence", finding.evidence,
                               "remedy", finding.remedy);
    if (json_array_append_new(findings->list, object) == 0 &&
        (!label || json_object_set_new(object, label, json_string(subject->owner)) == 0))
        return object;
    json_decref(findings->list);
    findings->list = NULL;
    return NULL;
}

static void diagnose_node(const struct series *series, struct findings *incidents)
{
    if (series_minute(series).node.log_gaps > 0)
        findings_add(
            incidents,
            (struct finding){"avalanche", NULL,
                             "The node lost its place in the change log and dropped its whole "
                             "memory tier. Redis was "
                             "flushed, restarted or failed over, or the node fell far behind.",
                             "Set the origin's rate or fleet_rate to what it can bear, so that the "
                             "refill is paced, "
                             "and pin the keys that must not wait."});
}

static void diagnose_origin(const struct series *series, struct findings *incidents)
{
    struct origin_metrics minute = series_minute(series).origin;
    bool is_open = series->latest.origin.breaker_open;
    const char *breaker = is_open                   ? " Its breaker is open."
                          : minute.breaker_openings ? " A breaker has opened."
                                                    : "";
    if (*breaker || (minute.failed_queries >= MIN_FAILED_QUERIES &&
                     minute.failed_queries * 20 >= minute.queries))
        findings_add(
            incidents,
            (struct finding){
                "origin_failing", series,
                PHRASE("%" PRIu64 " of %" PRIu64 " queries failed or timed out.%s",
                       minute.failed_queries, minute.queries, breaker),
                "The node's log has the cause. Set stale_if_error or fallback on its caches to "
                "keep "
                "answering meanwhile. If it is overloaded, lower its connections or rate."});
}

double diagnosis_fragmentation(const struct redis_metrics *redis)
{
    uint64_t used = redis->redis_memory_used_bytes, resident = redis->redis_memory_resident_bytes;
    return used > 0 && resident >= used + MIN_WASTE_BYTES ? (double)resident / (double)used : 1;
}

static void diagnose_shard(const struct series *series, struct findings *incidents)
{
    const struct redis_metrics *now = &series->latest.redis;
    struct redis_metrics minute = series_minute(series).redis;
    const char *loss = !now->redis_up          ? "does not answer"
                       : minute.redis_restarts ? "has restarted"
                       : minute.redis_failures ? "did not answer for a time"
                                               : NULL;
    if (loss)
        findings_add(
            incidents,
            (struct finding){
                "avalanche", series,
                PHRASE("Redis was lost: %s %s, so what memory lacks comes from the origins.",
                       series->owner, loss),
                "Give Redis a replica under Sentinel or Cluster. Set each origin's fleet_rate to "
                "what it "
                "can bear, and stale_if_error on its caches."});
    if (minute.redis_evicted_keys >= MIN_EVICTIONS)
        findings_add(
            incidents,
            (struct finding){"eviction", series,
                             PHRASE("Redis evicted %" PRIu64 " keys to stay within %" PRIu64 " MB.",
                                    minute.redis_evicted_keys, now->redis_memory_limit_bytes >> 20),
                             "Raise its maxmemory (seawall plan gives the size), shorten ttl, or "
                             "lower compress."});
    if (now->redis_up && diagnosis_fragmentation(now) > 1.5)
        findings_add(incidents,
                     (struct finding){"fragmentation", series,
                                      PHRASE("Redis occupies %" PRIu64 " MB to hold %" PRIu64
                                             " MB, a ratio of %.2f.",
                                             now->redis_memory_resident_bytes >> 20,
                                             now->redis_memory_used_bytes >> 20,
                                             diagnosis_fragmentation(now)),
                                      "Set activedefrag yes in Redis, or run MEMORY PURGE."});
}

void diagnose(const struct history *history, const struct config *config,
              struct findings *incidents)
{
    for (size_t i = 0; i < config->cache_count; i++) {
        const struct series *series = history_find(history, METRIC_CACHE, config->caches[i].name);
        if (series)
            diagnose_cache(history, series, &config->caches[i], incidents);
    }
    for (size_t i = 0; i < history->series_count; i++) {
        const struct series *series = history->series[i];
        if (series->is_present && series->scope == METRIC_NODE)
            diagnose_node(series, incidents);
        if (series->is_present && series->scope == METRIC_ORIGIN)
            diagnose_origin(series, incidents);
        if (series->is_present && series->scope == METRIC_REDIS)
            diagnose_shard(series, incidents);
    }
}
