/* The report `doctor`: the diagnosis of a fresh sample, and advice on how Redis is set up. */
#include "insight/reports.h"

#include "insight/diagnosis.h"
#include "insight/parts.h"
#include "insight/shards.h"

static void review_memory(const struct series *shard, const struct shard_setup *setup,
                          struct findings *advice)
{
    const struct redis_metrics *now = &shard->latest.redis;
    double used =
        (double)now->redis_memory_used_bytes / (double)MAX(now->redis_memory_limit_bytes, 1);
    const char *risk = NULL;
    if (!setup->has_maxmemory)
        risk = "Redis has no maxmemory, so it grows until the system kills it.";
    else if (strcmp(setup->policy, "noeviction") == 0)
        risk = "With the policy noeviction, a full Redis stores no more rows.";
    else if (strcmp(setup->policy, "allkeys-random") == 0)
        risk = "With the policy allkeys-random, Redis may evict the change log, which clears every "
               "cache.";
    if (risk)
        findings_add(advice, (struct finding){"eviction_policy", shard, risk,
                                              "Set maxmemory, and maxmemory-policy volatile-lru."});
    if (now->redis_memory_limit_bytes > 0 && used > 0.8)
        findings_add(advice, (struct finding){
                                 "redis_memory", shard,
                                 PHRASE("Redis uses %.0f%% of its memory.", used * 100),
                                 "Raise maxmemory or add a shard; seawall plan gives the size."});
}

static void review_shard(const struct series *shard, const struct shard_setup *setup,
                         struct findings *advice)
{
    review_memory(shard, setup, advice);
    if (shard->latest.redis.redis_replicas == 0)
        findings_add(
            advice,
            (struct finding){
                "replicas", shard,
                "Redis has no replica, so its loss sends every node's misses to the origins.",
                "Add a replica under Sentinel or Cluster."});
    if (setup->last_save_failed)
        findings_add(
            advice,
            (struct finding){
                "persistence", shard,
                "Redis's last write to disk failed, after which it refuses writes by default.",
                "Free its disk, or turn off save and appendonly."});
    else if (!setup->has_append_log)
        findings_add(
            advice,
            (struct finding){"persistence", shard,
                             "Redis has no append-only file, so a restart loses its latest writes.",
                             "Caches refill by themselves. Set appendonly yes if passed-through or "
                             "aside keys must last."});
}

json_t *report_doctor(struct insight *insight, const struct text *arguments, size_t count,
                      struct error *error)
{
    (void)arguments, (void)count, (void)error;
    const struct history *history = insight->history;
    struct findings incidents = {json_array()}, advice = {json_array()};
    insight_take_sample(insight);
    diagnose(history, insight->config, &incidents);
    for (size_t i = 0; i < history->series_count; i++) {
        const struct series *series = history->series[i];
        const struct shard_setup *setup =
            series->scope == METRIC_REDIS ? shards_setup(insight->shards, series->owner) : NULL;
        if (setup)
            review_shard(series, setup, &advice);
    }
    return json_pack("{soso}", "incidents", incidents.list, "advice", advice.list);
}
