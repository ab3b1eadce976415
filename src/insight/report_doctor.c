/* The report `doctor`: the diagnosis of a fresh sample, its keys, and advice on how Redis is set
 * up. */
#include "insight/reports.h"

#include "insight/diagnosis.h"
#include "insight/key_watch.h"
#include "insight/parts.h"
#include "insight/shards.h"
#include "redis/inspect.h"

enum {
    MINUTE_MS = (HISTORY_DETAIL_SECONDS + 1) * 1000,
    LISTED_KEYS = 5,
    HOT_READS = 1000, /* in a minute, and a tenth of them all */
    HARMFUL_READS = 10000,
    HARMFUL_BYTES = 100 << 10,
};

/* ---- Redis ---- */

static void review_memory(const struct series *shard, const struct shard_setup *setup,
                          struct findings *advice)
{
    const struct redis_metrics *now = &shard->latest.redis;
    double used =
        (double)now->redis_memory_used_bytes / (double)MAX(now->redis_memory_limit_bytes, 1);
    const char *risk = setup->has_maxmemory
                           ? redis_policy_risk(text_of(setup->policy))
                           : "has no maxmemory, so it grows until the system kills it";
    if (risk)
        findings_add(advice, (struct finding){"eviction_policy", shard, PHRASE("Redis %s.", risk),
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

/* ---- Keys ---- */

/* Takes the key. Keys are only a help, so a finding goes without those that memory fails. */
static void add_key(json_t *finding, json_t *key)
{
    if (!json_object_get(finding, "keys"))
        json_object_set_new(finding, "keys", json_array());
    json_array_append_new(json_object_get(finding, "keys"), key);
}

static void name_culprits(struct insight *insight, json_t *incident)
{
    static const char *const kinds[SYMPTOM_COUNT] = {[SYMPTOM_ABSENT] = "penetration",
                                                     [SYMPTOM_RELOADED] = "avalanche",
                                                     [SYMPTOM_PILED] = "breakdown"};
    const char *kind = json_string_value(json_object_get(incident, "kind"));
    const char *cache = json_string_value(json_object_get(incident, "cache"));
    enum symptom symptom = SYMPTOM_ABSENT;
    while (symptom < SYMPTOM_COUNT && strcmp(kind, kinds[symptom]) != 0)
        symptom++;
    if (!cache || symptom == SYMPTOM_COUNT)
        return;

    struct culprits culprits = engine_culprits(insight->options.engine, cache, symptom);
    for (const struct culprit *at = culprits.keys; at < culprits.keys + COUNT_OF(culprits.keys);
         at++)
        if (at->seen_ms >= insight->history->sampled_ms - MINUTE_MS)
            add_key(incident, key_show((struct text){at->key, at->size}));
}

/* A hot key does harm only if its reads leave the node. */
static void find_hot_keys(const struct key_watch *watch, struct findings *incidents,
                          struct findings *advice)
{
    struct sketch_item items[LISTED_KEYS];
    size_t count = sketch_top(watch->hot, items, LISTED_KEYS);
    for (const struct sketch_item *item = items; item < items + count; item++) {
        double reads = (double)item->count, share = reads / (double)sketch_total(watch->hot);
        if (reads < HOT_READS || share < 0.1)
            return;
        const struct cache_config *cache = key_owner(watch->router, item->key);
        bool is_copied = cache && cache->consistency != CONSISTENCY_STRICT;
        const char *remedy =
            !cache ? "It goes to one Redis shard. Put it in a cache with mode: aside, or split it."
            : is_copied
                ? "Memory answers it. Where there is an origin, pin: hot keeps it from going "
                  "missing."
                : "A strict cache has no memory copy. Set consistency: eventual if it allows.";
        json_t *finding = findings_add(
            is_copied || reads < HARMFUL_READS ? advice : incidents,
            (struct finding){
                "hot_key", NULL,
                PHRASE("One key had about %.0f requests, %.0f%% of them all.", reads, share * 100),
                remedy});
        json_t *shown = key_describe(watch->router, item->key);
        add_key(finding, json_incref(json_object_get(shown, "key")));
        json_decref(shown);
    }
}

static void find_big_keys(const struct key_watch *watch, struct findings *incidents,
                          struct findings *advice)
{
    json_t *described = big_keys_describe(watch->big, watch->router, LISTED_KEYS);
    for (size_t i = 0; i < json_array_size(described); i++) {
        const struct big_key *key = &watch->big->keys[i];
        const json_t *facts = json_array_get(described, i);
        bool is_harmful = key->bytes >= HARMFUL_BYTES && watch->now_ms - key->seen_ms < MINUTE_MS;
        json_t *finding = findings_add(
            is_harmful ? incidents : advice,
            (struct finding){"big_key", NULL,
                             PHRASE("One key holds %lld KB. seawall keys --big lists them all.",
                                    (long long)key->bytes >> 10),
                             json_string_value(json_object_get(facts, "advice"))});
        add_key(finding, json_incref(json_object_get(facts, "key")));
    }
    json_decref(described);
}

json_t *report_doctor(struct insight *insight, const struct text *arguments, size_t count,
                      struct error *error)
{
    (void)arguments, (void)count, (void)error;
    const struct history *history = insight->history;
    struct findings incidents = {json_array()}, advice = {json_array()};
    insight_take_sample(insight);
    diagnose(history, insight->config, &incidents);
    for (size_t i = 0; i < json_array_size(incidents.list); i++)
        name_culprits(insight, json_array_get(incidents.list, i));
    key_watch_update(insight->keys);
    if (insight->keys->router) {
        find_hot_keys(insight->keys, &incidents, &advice);
        find_big_keys(insight->keys, &incidents, &advice);
    }
    for (size_t i = 0; i < history->series_count; i++) {
        const struct series *series = history->series[i];
        const struct shard_setup *setup =
            series->scope == METRIC_REDIS ? shards_setup(insight->shards, series->owner) : NULL;
        if (setup)
            review_shard(series, setup, &advice);
    }
    return json_pack("{soso}", "incidents", incidents.list, "advice", advice.list);
}
