#include "core/dispatch.h"

#include "core/node.h"
#include "core/query.h"

enum {
    FIRST_BATCH_KEYS = 100,
    GATHER_MIN_MS = 2, /* a whole one, on a clock of whole ones */
    GATHER_MAX_MS = 5,
    REFRESH_SPACING_MS = 50, /* nobody waits for them, so they can gather for longer */
    MAX_REFRESHES = 16384,
    REFRESH_SHARE = 4, /* refreshes get one connection in this many */
    CONTENTION_MS = 10000,
    SUSPECT_PAUSE_FACTOR = 3, /* of the last query's time, before the next */
    SUSPECT_PAUSE_MIN_MS = 2,
    SUSPECT_PAUSE_YIELDING_MS = 30, /* the least while readers are using the origin too */
    SUSPECT_PAUSE_MAX_MS = 100,
    READERS_ACTIVE_MS = 250,
    RETRY_MS = 10, /* after memory has run out */
};

/* The timer is there only to bring about a core_run. */
static void wake(struct timer *timer)
{
    (void)timer;
}

void dispatch_configure_origin(struct core *core, struct origin_queue *origin,
                               const struct origin_config *config)
{
    if (!origin->config) {
        origin->wake.fire = wake;
        list_init(&origin->chores);
        for (size_t lane = 0; lane < LANE_COUNT; lane++)
            list_init(&origin->turns[lane]);
    }
    origin->config = config;
    guard_configure_origin(&origin->guard, config, core->now_ms);
}

static void described(struct chore *chore)
{
    struct cache *cache = CONTAINER_OF(chore, struct cache, queue.describe);
    cache->queue.is_describing = false;
    query_learn_schema(cache, &chore->batch);
}

void dispatch_configure_cache(struct cache *cache)
{
    struct cache_queue *queue = &cache->queue;
    guard_configure_cache(&cache->guard, cache->config, cache->core->now_ms);
    if (queue->is_describing)
        return;
    /* With its types known early, bad keys are refused without a trip to the origin. */
    queue->is_describing = true;
    queue->describe = (struct chore){{.cache = cache->config}, queue->origin, described};
    dispatch_add_chore(&queue->describe);
}

void dispatch_init_cache(struct cache *cache, struct origin_queue *origin)
{
    struct cache_queue *queue = &cache->queue;
    *queue = (struct cache_queue){
        .origin = origin,
        .max_keys = 1,
        .batch_keys = FIRST_BATCH_KEYS,
        .base_latency_ms = TIME_NEVER,
    };
    for (struct lane_queue *lane = queue->lanes; lane < queue->lanes + LANE_COUNT; lane++) {
        *lane = (struct lane_queue){.cache = cache, .latency_ms = GATHER_MAX_MS};
        list_init(&lane->flights);
        list_init(&lane->turn);
    }
    dispatch_configure_cache(cache);
}

/* ---- Queues ---- */

void dispatch_add(struct flight *flight)
{
    struct cache_queue *queue = &flight->cache->queue;
    struct lane_queue *lane = &queue->lanes[dispatch_lane(flight)];
    if (flight->batch_limit)
        list_prepend(&lane->flights, &flight->link);
    else
        list_append(&lane->flights, &flight->link);
    if (lane->count++ == 0)
        list_append(&queue->origin->turns[dispatch_lane(flight)], &lane->turn);
    queue->origin->metrics.queued_keys++;
}

void dispatch_unqueue(struct flight *flight)
{
    struct cache_queue *queue = &flight->cache->queue;
    struct lane_queue *lane = &queue->lanes[dispatch_lane(flight)];
    list_remove(&flight->link);
    if (--lane->count == 0)
        list_remove(&lane->turn);
    queue->origin->metrics.queued_keys--;
}

void dispatch_add_chore(struct chore *chore)
{
    chore->batch.is_chore = true;
    list_append(&chore->origin->chores, &chore->batch.link);
}

void dispatch_fail_chores(struct origin_queue *origin)
{
    LIST_EACH(chore, &origin->chores, struct chore, batch.link) {
        list_remove(&chore->batch.link);
        chore->batch.status = BATCH_UNREACHABLE;
        chore->done(chore);
    }
}

bool dispatch_admit_refresh(struct flight *flight)
{
    struct origin_queue *origin = flight->cache->queue.origin;
    if (origin->refreshes >= MAX_REFRESHES)
        return false;
    origin->refreshes++;
    flight->background = true;
    flight->asker = NULL;
    flight->cache->metrics.refreshes++;
    return true;
}

void dispatch_forget(struct flight *flight)
{
    if (flight->state == FLIGHT_QUEUED)
        dispatch_unqueue(flight);
    flight->cache->queue.origin->refreshes -= flight->background;
    flight->background = false;
}

void dispatch_promote(struct flight *flight, bool is_warming)
{
    dispatch_forget(flight);
    flight->is_warming = is_warming;
    if (flight->state == FLIGHT_QUEUED)
        dispatch_add(flight);
}

void dispatch_nest(struct flight *flight, const struct cache_config *asker)
{
    dispatch_forget(flight);
    flight->asker = asker;
    if (flight->state == FLIGHT_QUEUED)
        dispatch_add(flight);
}

void dispatch_fail_queued(struct cache *cache, struct blob *cause)
{
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        LIST_EACH(flight, &cache->queue.lanes[lane].flights, struct flight, link)
            flight_fail(flight, ANSWER_UNAVAILABLE, cause);
    }
}

/* ---- Choosing ---- */

/* Returns whether the moment has come, and if not, sees that the core runs then. */
static bool has_come(struct core *core, struct origin_queue *origin, int64_t moment_ms)
{
    if (core->now_ms < moment_ms)
        timer_advance(&core->timers, &origin->wake, moment_ms);
    return core->now_ms >= moment_ms;
}

/* While caches contend, none takes the last connection but one that has no other. */
static bool is_greedy(const struct lane_queue *lane)
{
    const struct origin_queue *origin = lane->cache->queue.origin;
    return lane->running >= 2 && lane->running + 1 >= (size_t)origin->guard.limit.value &&
           lane->cache->core->now_ms - origin->contended_ms < CONTENTION_MS;
}

/* How many of a lane's flights should leave now. */
static size_t ready_count(struct lane_queue *lane)
{
    struct cache *cache = lane->cache;
    struct core *core = cache->core;
    struct cache_queue *queue = &cache->queue;
    const struct rate *rate = &cache->guard.rate;
    bool yields = lane > &queue->lanes[LANE_READ] && queue->lanes[LANE_READ].count > 0;
    if ((yields && rate->per_ms > 0) || (lane != &queue->lanes[LANE_NESTED] && is_greedy(lane)))
        return 0;

    size_t split_keys = LIST_FRONT(&lane->flights, struct flight, link)->batch_limit;
    size_t full = split_keys ? split_keys : MIN(queue->max_keys, queue->batch_keys);
    size_t count = MIN(lane->count, full);
    int64_t leave_ms = rate_ready_ms(rate, MIN((double)count, ceil(rate->burst / 2)), core->now_ms);
    if (count < full && !split_keys && lane->running > 0)
        leave_ms =
            MAX(leave_ms, lane->sent_ms + CLAMP(lane->latency_ms, GATHER_MIN_MS, GATHER_MAX_MS));
    if (count < full && !split_keys && LIST_FRONT(&lane->flights, struct flight, link)->background)
        leave_ms = MAX(leave_ms, lane->sent_ms + REFRESH_SPACING_MS);
    if (!has_come(core, queue->origin, leave_ms))
        return 0;
    return (size_t)MAX(MIN((double)count, rate_tokens(rate, core->now_ms)), 1);
}

static struct batch *next_query(struct core *core, struct origin_queue *origin, enum lane lane)
{
    struct lane_queue *best = NULL;
    size_t count = 0;
    LIST_EACH(next, &origin->turns[lane], struct lane_queue, turn) {
        size_t ready = best && best->running <= next->running ? 0 : ready_count(next);
        if (ready > 0) {
            best = next;
            count = ready;
        }
    }
    if (!best)
        return NULL;

    list_remove(&best->turn);
    list_append(&origin->turns[lane], &best->turn);
    struct batch *batch = query_create(best->cache, lane, count);
    if (!batch) {
        has_come(core, origin, core->now_ms + RETRY_MS);
        return NULL;
    }
    if (origin->last_cache && origin->last_cache != best->cache)
        origin->contended_ms = core->now_ms;
    origin->last_cache = best->cache;
    origin->running[lane]++;
    rate_spend(&best->cache->guard.rate, (double)count, core->now_ms);
    return batch;
}

static struct batch *next_background(struct core *core, struct origin_queue *origin)
{
    struct chore *chore = LIST_FRONT(&origin->chores, struct chore, batch.link);
    struct batch *batch = NULL;
    if (!chore || !origin->chore_is_next)
        batch = next_query(core, origin, LANE_REFRESH);
    origin->chore_is_next = batch != NULL;
    if (batch || !chore)
        return batch;
    list_remove(&chore->batch.link);
    origin->running[LANE_REFRESH]++;
    return &chore->batch;
}

static struct batch *next_batch(struct core *core, struct origin_queue *origin)
{
    struct origin_guard *guard = &origin->guard;
    size_t limit = (size_t)guard->limit.value;
    if ((origin->metrics.queued_keys == 0 && list_is_empty(&origin->chores)) ||
        origin->metrics.running_queries >= limit + origin->waiting_loaders ||
        !has_come(core, origin, rate_ready_ms(&guard->rate, 1, core->now_ms)) ||
        !has_come(core, origin, rate_ready_ms(&guard->fleet_rate, 1, core->now_ms)))
        return NULL;

    struct batch *batch = next_query(core, origin, LANE_NESTED);
    if (batch || origin->metrics.running_queries >= limit)
        return batch;
    batch = next_query(core, origin, LANE_READ);
    if (!batch && origin->running[LANE_REFRESH] < MAX(limit / REFRESH_SHARE, 1))
        batch = next_background(core, origin);
    if (!batch && origin->running[LANE_SUSPECT] == 0 &&
        !list_is_empty(&origin->turns[LANE_SUSPECT]) && has_come(core, origin, origin->suspects_ms))
        batch = next_query(core, origin, LANE_SUSPECT);
    return batch;
}

void dispatch_run(struct core *core, struct list *batches)
{
    CORE_EACH_ORIGIN(origin, core) {
        for (struct batch *batch; (batch = next_batch(core, origin));) {
            origin->metrics.running_queries++;
            if (batch->count > 0 || batch->scan) {
                rate_spend(&origin->guard.rate, 1, core->now_ms);
                rate_spend(&origin->guard.fleet_rate, 1, core->now_ms);
            }
            list_append(batches, &batch->link);
        }
    }
}

/* A flood that waits for its answers is slowed by this, which spares this node's cores too. */
static int64_t suspect_pause_ms(const struct origin_queue *origin, int64_t now_ms, int64_t sent_ms)
{
    bool yields = now_ms - origin->read_ms < READERS_ACTIVE_MS;
    return CLAMP((now_ms - sent_ms) * SUSPECT_PAUSE_FACTOR,
                 yields ? SUSPECT_PAUSE_YIELDING_MS : SUSPECT_PAUSE_MIN_MS, SUSPECT_PAUSE_MAX_MS);
}

struct origin_queue *dispatch_origin_of(struct batch *batch)
{
    return batch->is_chore ? CONTAINER_OF(batch, struct chore, batch)->origin
                           : CONTAINER_OF(batch, struct query, batch)->cache->queue.origin;
}

void dispatch_done(struct core *core, struct batch *batch)
{
    struct origin_queue *origin = dispatch_origin_of(batch);
    origin->metrics.running_queries--;
    if (batch->is_chore) {
        struct chore *chore = CONTAINER_OF(batch, struct chore, batch);
        origin->running[LANE_REFRESH]--;
        chore->done(chore);
        return;
    }
    struct query *query = CONTAINER_OF(batch, struct query, batch);
    origin->running[query->lane]--;
    if (query->lane == LANE_READ)
        origin->read_ms = core->now_ms;
    if (query->lane == LANE_SUSPECT)
        origin->suspects_ms = core->now_ms + suspect_pause_ms(origin, core->now_ms, query->sent_ms);
    query_finish(query);
}
