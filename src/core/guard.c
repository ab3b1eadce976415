#include "core/guard.h"

#include "core/node.h"

enum {
    OFFENCE_MS = 30000, /* how long a key's failure is held against it */
    FREE_FAILURES = 4,
    BACKOFF_FIRST_MS = 20,
    RETRY_AFTER_MAX_MS = 600000,
};

void guard_configure_origin(struct origin_guard *guard, const struct origin_config *config,
                            int64_t now_ms)
{
    double connections = (double)config->connections;
    guard->limit = (struct limit){.value = connections, .ceiling = connections};
    guard->breaker = (struct breaker){0};
    rate_change(&guard->rate, config->rate, now_ms);
}

void guard_configure_cache(struct cache_guard *guard, const struct cache_config *config,
                           int64_t now_ms)
{
    guard->breaker = (struct breaker){0};
    rate_change(&guard->rate, config->rate, now_ms);
}

/* ---- Keys that keep failing ---- */

static struct offender *slot_of(struct core *core, uint64_t hash)
{
    return &core->offenders.slots[hash % COUNT_OF(core->offenders.slots)];
}

static struct offender *offender_of(const struct flight *flight)
{
    struct core *core = flight->cache->core;
    struct offender *slot = slot_of(core, flight->name.folded_hash);
    bool is_it = slot->hash == flight->name.folded_hash && slot->failures > 0;
    return is_it && core->now_ms - slot->failed_ms < OFFENCE_MS ? slot : NULL;
}

static bool is_backing_off(const struct flight *flight)
{
    const struct offender *offender = offender_of(flight);
    const struct breaker_config *config = &flight->cache->config->origin->breaker;
    if (!offender || offender->failures <= FREE_FAILURES || !config->enabled)
        return false;
    int64_t wait_ms = (int64_t)BACKOFF_FIRST_MS << MIN(offender->failures - FREE_FAILURES - 1, 20);
    return flight->cache->core->now_ms < offender->failed_ms + MIN(wait_ms, config->pause_ms);
}

/* Returns whether the key had failed before. */
static bool charge(const struct flight *flight)
{
    struct core *core = flight->cache->core;
    const struct offender *known = offender_of(flight);
    uint64_t hash = flight->name.folded_hash;
    *slot_of(core, hash) = (struct offender){hash, known ? known->failures + 1 : 1, core->now_ms};
    return known != NULL;
}

void guard_pardon(struct core *core, uint64_t folded_hash)
{
    struct offender *slot = slot_of(core, folded_hash);
    if (slot->hash == folded_hash)
        slot->failures = 0;
}

/* ---- Admission ---- */

static const struct breaker *shut_breaker(const struct flight *flight)
{
    const struct cache *cache = flight->cache;
    const struct breaker *breakers[] = {&cache->queue.origin->guard.breaker, &cache->guard.breaker};
    /* A loader's reads are part of a load that was let through, which may be the probe. */
    const struct cache_config *asker = flight->asker;
    bool has_passed[] = {asker && asker->origin == cache->config->origin, asker == cache->config};
    for (size_t i = 0; i < COUNT_OF(breakers); i++) {
        if (!has_passed[i] && !breaker_allows(breakers[i], cache->config->origin, flight->name.hash,
                                              cache->core->now_ms))
            return breakers[i];
    }
    return NULL;
}

bool guard_is_shut(const struct flight *flight)
{
    return shut_breaker(flight) || is_backing_off(flight);
}

bool guard_is_rated(const struct cache *cache)
{
    const struct origin_guard *origin = &cache->queue.origin->guard;
    const struct rate *rates[] = {&cache->guard.rate, &origin->rate, &origin->fleet_rate};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        if (rate_tokens(rates[i], cache->core->now_ms) < rates[i]->burst)
            return true;
    }
    return false;
}

static double tokens_within(const struct rate *rate, int64_t now_ms, double duration_ms)
{
    return floor(rate_tokens(rate, now_ms) + rate->per_ms * duration_ms);
}

/* The most keys that could leave a lane in time for a reader who comes now. */
static double lane_room(const struct cache *cache, enum lane lane)
{
    const struct origin_guard *origin = &cache->queue.origin->guard;
    int64_t now_ms = cache->core->now_ms;
    double latency_ms = MAX(cache->queue.lanes[lane].mean_latency_ms, 0.1);
    double time_ms = MAX((double)cache->config->deadline_ms * 0.95 - latency_ms, 0);

    double queries =
        (lane == LANE_SUSPECT ? 1 : origin->limit.ceiling) * (1 + time_ms / latency_ms);
    /* After a slow spell the latency is out of date, and only a query that is let in can tell. */
    time_ms = MAX(time_ms, (double)cache->config->deadline_ms / 4);
    queries = MIN(queries, tokens_within(&origin->rate, now_ms, time_ms));
    queries = MIN(queries, tokens_within(&origin->fleet_rate, now_ms, time_ms));
    double keys =
        queries * (double)(cache->queue.described ? cache->queue.max_keys : BATCH_MAX_KEYS);
    return MIN(keys, tokens_within(&cache->guard.rate, now_ms, time_ms));
}

static bool refuse(struct flight *flight, enum answer_status status, struct blob *cause)
{
    flight_fail(flight, status, cause);
    blob_release(cause);
    return false;
}

static struct blob *breaker_cause(const struct cache *cache, const struct breaker *breaker)
{
    bool is_own = breaker == &cache->guard.breaker;
    return blob_printf("the breaker of %s %s is open: %s", is_own ? "cache" : "origin",
                       is_own ? cache->config->name : cache->config->origin->name,
                       breaker->cause.message);
}

bool guard_admit(struct flight *flight)
{
    struct cache *cache = flight->cache;
    const struct origin_config *origin = cache->config->origin;
    const struct breaker *shut = shut_breaker(flight);
    if (shut)
        return refuse(flight, ANSWER_UNAVAILABLE, breaker_cause(cache, shut));
    if (is_backing_off(flight))
        return refuse(flight, ANSWER_UNAVAILABLE,
                      blob_printf("this key's last %u loads failed; the next is put off briefly",
                                  offender_of(flight)->failures));

    enum lane lane = dispatch_lane(flight);
    size_t queued = cache->queue.lanes[lane].count;
    if (!flight->batch_limit && (double)queued >= lane_room(cache, lane))
        return refuse(flight, ANSWER_OVERLOADED,
                      blob_printf("the limits on origin %s leave no room within the deadline of "
                                  "cache %s, which has %zu %s waiting",
                                  origin->name, cache->config->name, queued,
                                  lane == LANE_SUSPECT ? "probably absent keys" : "keys"));

    if (offender_of(flight))
        flight->batch_limit = 1;
    breaker_pass(&cache->queue.origin->guard.breaker, origin, flight->name.hash,
                 cache->core->now_ms);
    breaker_pass(&cache->guard.breaker, origin, flight->name.hash, cache->core->now_ms);
    return true;
}

/* ---- Learning ---- */

static void breaker_changed(struct cache *cache, struct breaker *breaker)
{
    struct core *core = cache->core;
    struct origin_queue *origin = cache->queue.origin;
    bool is_own = breaker == &cache->guard.breaker;
    if (!breaker->is_open) {
        log_write(&core->log, LOG_LEVEL_INFO, "the breaker of %s %s has closed",
                  is_own ? "cache" : "origin", is_own ? cache->config->name : origin->config->name);
        if (!is_own)
            limit_restart(&origin->guard.limit, core->now_ms);
        return;
    }

    origin->metrics.breaker_openings++;
    struct blob *cause = breaker_cause(cache, breaker);
    log_write(&core->log, LOG_LEVEL_ERROR, "%s", blob_text(cause).data);
    CORE_EACH_CACHE(other, core) {
        if (other == cache || (!is_own && other->queue.origin == origin))
            dispatch_fail_queued(other, cause);
    }
    blob_release(cause);
}

static void tell_breaker(struct cache *cache, struct breaker *breaker, const char *cause,
                         int64_t sent_ms)
{
    if (breaker_observe(breaker, cache->config->origin, cause, sent_ms, cache->core->now_ms))
        breaker_changed(cache, breaker);
}

void guard_observe(struct cache *cache, const struct batch *batch, const struct flight *first)
{
    struct origin_guard *origin = &cache->queue.origin->guard;
    int64_t now_ms = cache->core->now_ms, sent_ms = first->sent_ms;
    const char *cause =
        batch->all_failed ? blob_text(batch->loads[0].value).data : batch->error.message;
    if (batch->retry_after_ms > 0) {
        int64_t until_ms = now_ms + MIN(batch->retry_after_ms, RETRY_AFTER_MAX_MS);
        if (breaker_force(&origin->breaker, cause, until_ms, now_ms))
            breaker_changed(cache, &origin->breaker);
        return;
    }
    if (batch->status == BATCH_UNREACHABLE) {
        tell_breaker(cache, &origin->breaker, cause, sent_ms);
        return;
    }

    bool rejected = batch->status == BATCH_REJECTED || batch->all_failed;
    bool timed_out = batch->status == BATCH_TIMED_OUT;
    bool is_slow = timed_out || now_ms - sent_ms >= cache->config->origin->breaker.slow_ms;
    bool is_repeat = false;
    if (batch->count == 1 && batch->described && (rejected || is_slow))
        is_repeat = charge(first);
    else if (batch->count == 1)
        guard_pardon(cache->core, first->name.folded_hash);

    if (!rejected && !(is_repeat && is_slow))
        limit_observe(&origin->limit, &cache->guard.usual,
                      (struct limit_sample){batch->count, sent_ms, now_ms - sent_ms, timed_out});
    if (!is_repeat || origin->breaker.is_open)
        tell_breaker(cache, &origin->breaker,
                     timed_out ? cause
                     : is_slow ? "it is slow"
                               : NULL,
                     sent_ms);
    /* A batch that is split tells nothing yet: its parts will show whether one key is the cause. */
    if (!rejected && !timed_out)
        tell_breaker(cache, &cache->guard.breaker, NULL, sent_ms);
    else if (rejected && !batch_is_split(batch) && (!is_repeat || cache->guard.breaker.is_open))
        tell_breaker(cache, &cache->guard.breaker, cause, sent_ms);
}
