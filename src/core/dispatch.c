#include "core/dispatch.h"

#include "core/node.h"

#include <stdlib.h>

enum {
    FIRST_BATCH_KEYS = 32,
    GATHER_MAX_MS = 5,
    MAX_REFRESHES = 16384,
    REFRESH_SHARE = 4, /* refreshes get one connection in this many */
    SPLIT_PARTS = 8,
    RETRY_MS = 10, /* after memory has run out */
};

struct query {
    struct batch batch;
    struct cache *cache;
    enum lane lane;
    int64_t sent_ms;
    struct list flights; /* in the order of the loads */
    struct load loads[];
};

/* The timer is there only to bring about a core_run. */
static void wake(struct timer *timer)
{
    (void)timer;
}

void dispatch_init_origin(struct origin_queue *origin, const struct origin_config *config)
{
    *origin = (struct origin_queue){.config = config, .wake.fire = wake};
    list_init(&origin->undescribed);
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        list_init(&origin->turns[lane]);
}

void dispatch_init_cache(struct cache *cache, struct origin_queue *origin)
{
    struct cache_queue *queue = &cache->queue;
    *queue = (struct cache_queue){
        .origin = origin,
        .max_keys = 1,
        .batch_keys = FIRST_BATCH_KEYS,
        .latency_ms = GATHER_MAX_MS,
        .base_latency_ms = TIME_NEVER,
    };
    list_append(&origin->undescribed, &queue->describe_link);
    for (struct lane_queue *lane = queue->lanes; lane < queue->lanes + LANE_COUNT; lane++) {
        lane->cache = cache;
        list_init(&lane->flights);
        list_init(&lane->turn);
    }
}

/* ---- Queues ---- */

static enum lane lane_of(const struct flight *flight)
{
    return flight->background ? LANE_REFRESH : LANE_READ;
}

void dispatch_add(struct flight *flight)
{
    struct cache_queue *queue = &flight->cache->queue;
    struct lane_queue *lane = &queue->lanes[lane_of(flight)];
    if (flight->batch_limit)
        list_prepend(&lane->flights, &flight->link);
    else
        list_append(&lane->flights, &flight->link);
    if (lane->count++ == 0)
        list_append(&queue->origin->turns[lane_of(flight)], &lane->turn);
    queue->origin->metrics.queued_keys++;
}

static void unqueue(struct flight *flight)
{
    struct cache_queue *queue = &flight->cache->queue;
    struct lane_queue *lane = &queue->lanes[lane_of(flight)];
    list_remove(&flight->link);
    if (--lane->count == 0)
        list_remove(&lane->turn);
    queue->origin->metrics.queued_keys--;
}

bool dispatch_admit_refresh(struct flight *flight)
{
    struct origin_queue *origin = flight->cache->queue.origin;
    if (origin->refreshes >= MAX_REFRESHES)
        return false;
    origin->refreshes++;
    flight->background = true;
    flight->cache->metrics.refreshes++;
    return true;
}

void dispatch_forget(struct flight *flight)
{
    if (flight->state == FLIGHT_QUEUED)
        unqueue(flight);
    flight->cache->queue.origin->refreshes -= flight->background;
    flight->background = false;
}

void dispatch_promote(struct flight *flight)
{
    dispatch_forget(flight);
    if (flight->state == FLIGHT_QUEUED)
        dispatch_add(flight);
}

/* ---- Sending ---- */

static bool send_query(struct cache *cache, enum lane lane, size_t count, struct list *batches)
{
    struct cache_queue *queue = &cache->queue;
    struct core *core = cache->core;
    struct query *query = calloc(1, sizeof *query + count * sizeof(struct load));
    if (!query) {
        timer_advance(&core->timers, &queue->origin->wake, core->now_ms + RETRY_MS);
        return false;
    }
    query->batch = (struct batch){.cache = cache->config, .loads = query->loads, .count = count};
    query->cache = cache;
    query->lane = lane;
    query->sent_ms = core->now_ms;
    list_init(&query->flights);
    for (size_t i = 0; i < count; i++) {
        struct flight *flight = LIST_FRONT(&queue->lanes[lane].flights, struct flight, link);
        unqueue(flight);
        list_append(&query->flights, &flight->link);
        query->loads[i].key = flight->name.key;
        flight_load_begins(flight);
    }
    if (count > 0) {
        queue->running++;
        queue->sent_ms = core->now_ms;
        queue->origin->metrics.queries++;
        cache->metrics.loads += count;
    }
    queue->origin->running[lane]++;
    queue->origin->metrics.running_queries++;
    list_append(batches, &query->batch.link);
    return true;
}

/* How many of a lane's flights should leave now. */
static size_t ready_count(struct lane_queue *lane)
{
    struct core *core = lane->cache->core;
    struct cache_queue *queue = &lane->cache->queue;
    size_t split_keys = LIST_FRONT(&lane->flights, struct flight, link)->batch_limit;
    size_t full = split_keys ? split_keys : MIN(queue->max_keys, queue->batch_keys);
    int64_t leave_ms = queue->sent_ms + MIN(queue->latency_ms, GATHER_MAX_MS);

    if (lane->count >= full || split_keys || queue->running == 0 || core->now_ms >= leave_ms)
        return MIN(lane->count, full);
    timer_advance(&core->timers, &queue->origin->wake, leave_ms);
    return 0;
}

static bool send_next(struct origin_queue *origin, enum lane lane, struct list *batches)
{
    LIST_EACH(next, &origin->turns[lane], struct lane_queue, turn) {
        size_t count = ready_count(next);
        if (count == 0)
            continue;
        list_remove(&next->turn);
        list_append(&origin->turns[lane], &next->turn);
        return send_query(next->cache, lane, count, batches);
    }
    return false;
}

/* Asks early for a cache's types, so that bad keys are refused without a trip to the origin. */
static bool send_describe(struct origin_queue *origin, struct list *batches)
{
    struct cache *cache = LIST_FRONT(&origin->undescribed, struct cache, queue.describe_link);
    if (!cache || !send_query(cache, LANE_REFRESH, 0, batches))
        return false;
    list_remove(&cache->queue.describe_link);
    return true;
}

static bool send_one(struct origin_queue *origin, struct list *batches)
{
    size_t connections = (size_t)origin->config->connections;
    if (origin->metrics.running_queries >= connections)
        return false;
    if (send_next(origin, LANE_READ, batches))
        return true;
    return origin->running[LANE_REFRESH] < MAX(connections / REFRESH_SHARE, 1) &&
           (send_next(origin, LANE_REFRESH, batches) || send_describe(origin, batches));
}

void dispatch_run(struct core *core, struct list *batches)
{
    for (size_t i = 0; i < core->config->origin_count; i++) {
        while (send_one(&core->origins[i], batches))
            continue;
    }
}

/* ---- Results ---- */

/* A query whose time grows with its keys gets batches that stay well within its time limit. */
static void adapt_batch_size(const struct query *query, int64_t elapsed_ms)
{
    struct cache_queue *queue = &query->cache->queue;
    const struct cache_config *config = query->cache->config;
    int64_t limit_ms = MIN(config->origin->timeout_ms, config->deadline_ms);
    size_t count = query->batch.count;

    queue->latency_ms = elapsed_ms;
    if (query->batch.status == BATCH_TIMED_OUT && count > 1)
        queue->batch_keys = MAX(count / SPLIT_PARTS, 1);
    if (query->batch.status != BATCH_DONE)
        return;
    if (count == 1 || elapsed_ms < queue->base_latency_ms)
        queue->base_latency_ms = elapsed_ms;
    if (elapsed_ms > MAX(limit_ms / 2, queue->base_latency_ms * 2))
        queue->batch_keys = MAX(count / 2, 1);
    else if (count >= queue->batch_keys &&
             elapsed_ms <= MAX(limit_ms / 4, queue->base_latency_ms * 5 / 4))
        queue->batch_keys = MIN(queue->batch_keys * 2, BATCH_MAX_KEYS);
}

static void finish_flights(struct query *query)
{
    const struct batch *batch = &query->batch;
    /* One key may have spoilt the query for its neighbours, so they try again in smaller ones. */
    bool split = batch->count > 1 && batch->status != BATCH_UNREACHABLE;
    struct blob *cause = NULL;
    if (batch->status != BATCH_DONE) {
        query->cache->queue.origin->metrics.failed_queries++;
        cause = blob_copy(text_of(batch->error.message));
    }

    struct load *load = query->loads;
    LIST_EACH(flight, &query->flights, struct flight, link) {
        list_remove(&flight->link);
        if (batch->status == BATCH_DONE) {
            flight_loaded(flight, load);
        } else if (split) {
            flight->batch_limit = MAX(batch->count / SPLIT_PARTS, 1);
            flight_queue(flight);
        } else {
            flight_fail(flight, ANSWER_UNAVAILABLE, cause);
        }
        blob_release(load++->value);
    }
    blob_release(cause);
}

void dispatch_done(struct core *core, struct batch *batch)
{
    struct query *query = CONTAINER_OF(batch, struct query, batch);
    struct cache_queue *queue = &query->cache->queue;
    queue->origin->running[query->lane]--;
    queue->origin->metrics.running_queries--;
    if (batch->described) {
        memcpy(query->cache->types, batch->types, sizeof batch->types);
        queue->max_keys = CLAMP(batch->max_keys, 1, BATCH_MAX_KEYS);
    }
    if (batch->count > 0) {
        queue->running--;
        adapt_batch_size(query, core->now_ms - query->sent_ms);
        finish_flights(query);
    }
    free(query);
}
