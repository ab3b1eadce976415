/*
 * The queues in front of each origin, and the batches that leave them.
 *
 * A miss leaves at once if its cache has no query in flight. Otherwise it leaves with those that
 * gather behind it: when they fill a batch, when that query ends, or after a few milliseconds.
 * Caches take turns, and readers come before refreshes, which have a share of the connections.
 */
#pragma once

#include "base/metric.h"
#include "core/flight.h"

enum lane {
    LANE_READ,
    LANE_REFRESH,
    LANE_COUNT
};

struct lane_queue {
    struct cache *cache;
    struct list flights;
    size_t count;
    struct list turn; /* in the origin's list while it has flights */
};

struct cache_queue {
    struct origin_queue *origin;
    struct lane_queue lanes[LANE_COUNT];
    struct list describe_link;
    size_t running;
    size_t max_keys;   /* that the origin can take in one query */
    size_t batch_keys; /* that it answers well within its timeout */
    int64_t sent_ms, latency_ms, base_latency_ms;
};

struct origin_queue {
    const struct origin_config *config;
    struct list turns[LANE_COUNT];
    struct list undescribed; /* caches whose schema has yet to be asked for */
    size_t running[LANE_COUNT];
    size_t refreshes; /* flights, in any state */
    struct timer wake;
    struct origin_metrics metrics;
};

void dispatch_init_origin(struct origin_queue *origin, const struct origin_config *config);
void dispatch_init_cache(struct cache *cache, struct origin_queue *origin);

void dispatch_add(struct flight *flight);

/* Makes a flight a background one, unless the origin has too many of those. */
bool dispatch_admit_refresh(struct flight *flight);

/* A reader now waits for this background flight. */
void dispatch_promote(struct flight *flight);

void dispatch_forget(struct flight *flight);

/* Appends the batches that may leave now. */
void dispatch_run(struct core *core, struct list *batches);

void dispatch_done(struct core *core, struct batch *batch);
