#include "core/query.h"

#include "core/node.h"

#include <stdlib.h>

enum {
    SPLIT_PARTS = 8
};

/* A replica may lack a write whose window is open, so the node must know of every such window. */
static bool may_lag(const struct cache *cache)
{
    const struct core *core = cache->core;
    return !cache_is_strict(cache) && (!core->in_fleet || core->sync.follower.placed) &&
           core->now_ms >= core->started_ms + cache->config->origin->double_delete_ms &&
           core->now_ms >= core_knows_windows_ms(cache);
}

struct batch *query_create(struct cache *cache, enum lane lane, size_t count)
{
    struct core *core = cache->core;
    struct lane_queue *queue = &cache->queue.lanes[lane];
    struct query *query = calloc(1, sizeof *query + count * sizeof(struct load));
    if (!query)
        return NULL;
    query->batch = (struct batch){
        .cache = cache->config,
        .loads = query->loads,
        .count = count,
        .may_lag = may_lag(cache),
    };
    query->cache = cache;
    query->lane = lane;
    query->sent_ms = queue->sent_ms = core->now_ms;
    query->sent_us = core->now_us;
    list_init(&query->flights);
    struct origin_metrics *metrics = &cache->queue.origin->metrics;
    for (size_t i = 0; i < count; i++) {
        struct flight *flight = LIST_FRONT(&queue->flights, struct flight, link);
        dispatch_unqueue(flight);
        list_append(&query->flights, &flight->link);
        query->loads[i].key = flight->name.key;
        core_measure(core, &metrics->queue_wait_us, flight->queued_us);
        flight_load_begins(flight);
        query->batch.may_lag &= flight->window_end_ms == 0;
    }
    queue->running++;
    metrics->queries++;
    histogram_add(&metrics->batch_keys, count);
    cache->metrics.loads += count;
    return &query->batch;
}

void query_learn_schema(struct cache *cache, const struct batch *batch)
{
    if (!batch->described)
        return;
    cache->queue.described = true;
    cache->queue.max_keys = CLAMP(batch->max_keys, 1, BATCH_MAX_KEYS);
    memcpy(cache->types, batch->types, sizeof batch->types);
    memory_set_types(cache);
    kin_set_fence(cache, batch->fence);
}

/* A query whose time grows with its keys gets batches that stay well within its time limit. */
static void adapt_batch_size(const struct query *query, int64_t elapsed_ms)
{
    struct cache_queue *queue = &query->cache->queue;
    const struct cache_config *config = query->cache->config;
    int64_t limit_ms = MIN(config->origin->timeout_ms, config->deadline_ms);
    size_t count = query->batch.count;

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
        } else if (batch_is_split(batch)) {
            flight->batch_limit = MAX(batch->count / SPLIT_PARTS, 1);
            flight_queue(flight);
        } else {
            flight_fail(flight, ANSWER_UNAVAILABLE, cause);
        }
        blob_release(load++->value);
    }
    blob_release(cause);
}

void query_finish(struct query *query)
{
    struct cache *cache = query->cache;
    struct lane_queue *lane = &cache->queue.lanes[query->lane];
    lane->running--;
    lane->latency_ms = cache->core->now_ms - query->sent_ms;
    if (query->batch.status == BATCH_DONE)
        lane->mean_latency_ms += ((double)lane->latency_ms - lane->mean_latency_ms) / 8;
    cache->queue.origin->metrics.replica_queries += query->batch.from_replica;
    core_measure(cache->core, &cache->queue.origin->metrics.query_us, query->sent_us);

    query_learn_schema(cache, &query->batch);
    adapt_batch_size(query, lane->latency_ms);
    guard_observe(cache, &query->batch, LIST_FRONT(&query->flights, struct flight, link));
    finish_flights(query);
    free(query);
}
