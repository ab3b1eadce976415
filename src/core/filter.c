#include "core/filter.h"

#include "core/build.h"
#include "core/node.h"

enum {
    SUSPECTS_A_SECOND = 100,
    FLOOD_PERIOD_MS = 1000,
    SHARED_ABSENCES = 900, /* a burst, and as many again in each absent_ttl */
    REST_MIN_MS = 1000,    /* between builds */
    REST_MAX_MS = 60000,
    REST_FACTOR = 4, /* of the last build's time */
};

static bool is_on(const struct cache *cache)
{
    return cache->config->filter.source && cache->config->filter.mode != FILTER_OFF &&
           !cache->is_retired;
}

/* Complete, but for the confirmations of the log and the feed, which go by the time. */
static bool is_whole(const struct cache *cache)
{
    const struct filter *filter = &cache->filter;
    /* A `keys` query may list other columns than those that find the rows. */
    bool is_exact = filter->is_exact && (!cache->config->filter.keys || cache->fence == FENCE_KEY);
    return filter->bloom && filter->is_current && is_exact &&
           (cache->config->filter.mode == FILTER_TRUSTED || cache->config->watch.count) &&
           !cache_is_strict(cache);
}

/* ---- When to build ---- */

static bool is_full(const struct cache *cache, const struct bloom *bloom)
{
    return bloom->keys > bloom->capacity && build_capacity(cache) > bloom->capacity;
}

static bool needs_build(const struct cache *cache)
{
    const struct filter *filter = &cache->filter;
    if (!is_on(cache) || filter->build ||
        (cache->config->filter.mode == FILTER_AUTO && !filter->in_flood))
        return false;
    return !filter->bloom || !filter->is_current || is_full(cache, filter->bloom);
}

/* Brings the hit path and the plan to build in line with the filter's state. */
static void review(struct cache *cache)
{
    struct filter *filter = &cache->filter;
    memory_set_denier(cache, filter->in_flood && is_whole(cache) ? filter->bloom : NULL);
    if (needs_build(cache))
        timer_advance(&cache->core->timers, &filter->build_timer,
                      MAX(filter->build_after_ms, cache->core->now_ms));
}

static void build_is_due(struct timer *timer)
{
    struct cache *cache = CONTAINER_OF(timer, struct cache, filter.build_timer);
    if (!needs_build(cache))
        return;
    if (list_is_empty(&cache->filter.link))
        list_append(&cache->core->filtered, &cache->filter.link);
    build_begin(cache);
}

void filter_install(struct cache *cache, struct bloom *bloom, bool is_exact)
{
    struct filter *filter = &cache->filter;
    struct bloom *old = filter->bloom;
    filter->bloom = bloom;
    filter->is_current = true;
    filter->is_exact = is_exact;
    filter->has_failed = false;
    filter->known_keys = bloom->keys;
    cache->metrics.filter_builds++;
    review(cache);
    if (old)
        store_take_back(cache->core->memory.store, old);
}

void filter_rest(struct cache *cache, int64_t took_ms)
{
    cache->filter.build_after_ms =
        cache->core->now_ms + CLAMP(took_ms * REST_FACTOR, REST_MIN_MS, REST_MAX_MS);
    review(cache);
}

void filter_doubt(struct cache *cache)
{
    cache->filter.is_current = false;
    if (cache->filter.build)
        cache->filter.build->is_void = true;
    review(cache);
}

void filter_stop_build(struct cache *cache)
{
    struct build *build = cache->filter.build;
    if (build && build->timer.running)
        build_end(build);
    else if (build)
        build->is_void = true;
}

/* ---- Floods ---- */

static uint64_t count_suspects(struct cache *cache)
{
    return cache->metrics.suspects + memory_tally(cache, TALLY_DENIALS);
}

static void flood_period_ended(struct timer *timer)
{
    struct cache *cache = CONTAINER_OF(timer, struct cache, filter.flood_timer);
    struct filter *filter = &cache->filter;
    uint64_t count = count_suspects(cache);
    filter->in_flood = count - filter->counted > SUSPECTS_A_SECOND * FLOOD_PERIOD_MS / 1000;
    filter->counted = count;
    if (filter->in_flood)
        timer_set(&cache->core->timers, timer, cache->core->now_ms + FLOOD_PERIOD_MS);
    review(cache);
}

static void note_suspect(struct cache *cache)
{
    struct filter *filter = &cache->filter;
    cache->metrics.suspects++;
    if (filter->in_flood || rate_take(&filter->suspects, cache->core->now_ms))
        return;
    filter->in_flood = true;
    filter->counted = count_suspects(cache);
    cache->metrics.floods++;
    timer_set(&cache->core->timers, &filter->flood_timer, cache->core->now_ms + FLOOD_PERIOD_MS);
    review(cache);
}

enum verdict filter_judge(struct cache *cache, const struct name *name)
{
    const struct filter *filter = &cache->filter;
    if (!filter->bloom || bloom_may_have(filter->bloom, bloom_hash(name->folded)))
        return VERDICT_MAY_EXIST;
    if (filter->in_flood && is_whole(cache) && memory_is_confirmed(cache)) {
        cache->metrics.filter_answers++;
        return VERDICT_ABSENT;
    }
    note_suspect(cache);
    return filter->in_flood ? VERDICT_FLOOD : VERDICT_SUSPECT;
}

/* ---- Keys ---- */

static void add(struct cache *cache, uint64_t hash)
{
    struct filter *filter = &cache->filter;
    if (filter->build && filter->build->bloom)
        bloom_add(filter->build->bloom, hash);
    if (!filter->bloom)
        return;
    bloom_add(filter->bloom, hash);
    filter->known_keys = MAX(filter->known_keys, filter->bloom->keys);
    if (is_full(cache, filter->bloom))
        review(cache);
}

void filter_note_absence(struct cache *cache)
{
    if (is_on(cache) && !cache->filter.bloom)
        note_suspect(cache);
}

/* Folding may change which pattern a key fits best, so it goes wherever it could belong. */
bool filter_may_own(const struct cache *cache, struct text folded)
{
    const struct cache_config *config = cache->config;
    return text_is_between(folded, config->literals[0], config->literals[config->param_count]);
}

void filter_add(struct core *core, struct text folded)
{
    LIST_EACH(cache, &core->filtered, struct cache, filter.link) {
        if (filter_may_own(cache, folded))
            add(cache, bloom_hash(folded));
    }
}

void filter_measure(struct cache *cache, struct cache_metrics *metrics)
{
    const struct bloom *bloom = cache->filter.bloom;
    metrics->filter_answers = memory_tally(cache, TALLY_DENIALS);
    metrics->filter_keys = bloom ? bloom->keys : 0;
    metrics->filter_bytes = bloom ? bloom_bits_bytes(bloom->shape) : 0;
    metrics->filter_complete = is_whole(cache) && memory_is_confirmed(cache);
}

bool filter_may_share_absence(struct cache *cache)
{
    return rate_take(&cache->filter.shared_absences, cache->core->now_ms);
}

void filter_init(struct cache *cache)
{
    double absent_ttl_s = (double)MAX(cache->config->absent_ttl_ms, 1) / 1000;
    cache->filter = (struct filter){
        .build_timer.fire = build_is_due,
        .flood_timer.fire = flood_period_ended,
        .suspects = rate_with_burst(SUSPECTS_A_SECOND, SUSPECTS_A_SECOND),
        .shared_absences = rate_with_burst(SHARED_ABSENCES / absent_ttl_s, SHARED_ABSENCES),
    };
    list_init(&cache->filter.link);
    review(cache);
}

void filter_free(struct cache *cache)
{
    memory_set_denier(cache, NULL);
    list_remove(&cache->filter.link);
    timer_stop(&cache->core->timers, &cache->filter.build_timer);
    timer_stop(&cache->core->timers, &cache->filter.flood_timer);
    if (cache->filter.build)
        build_free(cache->filter.build);
    if (cache->filter.bloom)
        store_take_back(cache->core->memory.store, cache->filter.bloom);
}
