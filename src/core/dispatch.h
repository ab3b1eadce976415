/*
 * The queues in front of each origin, and what leaves them when.
 *
 * A miss leaves at once if its cache has no such query in flight. Otherwise it leaves with those
 * that gather behind it: when they fill a batch, when that query ends, or after a few milliseconds.
 * The cache with the fewest queries in flight goes first. Lanes go in their order.
 */
#pragma once

#include "base/metric.h"
#include "core/guard.h"

enum lane {
    LANE_NESTED, /* keys that a loader waits for; they may use such loaders' connections */
    LANE_READ,
    LANE_REFRESH, /* with warming and chores; they have a share of the connections */
    LANE_SUSPECT, /* keys that the filter has not seen, in a flood; one connection, part-time */
    LANE_COUNT
};

struct lane_queue {
    struct cache *cache;
    struct list flights;
    size_t count, running;
    struct list turn; /* in the origin's list while it has flights */
    int64_t sent_ms, latency_ms;
    double mean_latency_ms;
};

/* A query that no flight waits for. It waits behind refreshes. */
struct chore {
    struct batch batch;
    struct origin_queue *origin;
    void (*done)(struct chore *chore);
};

struct cache_queue {
    struct origin_queue *origin;
    struct lane_queue lanes[LANE_COUNT];
    struct chore describe;
    bool is_describing, described;
    size_t max_keys;   /* that the origin can take in one query */
    size_t batch_keys; /* that it answers well within its timeout */
    int64_t base_latency_ms;
};

struct origin_queue {
    const struct origin_config *config;
    struct origin_guard guard;
    struct list turns[LANE_COUNT], chores;
    size_t running[LANE_COUNT];
    size_t waiting_loaders;
    size_t refreshes;    /* flights, in any state */
    bool chore_is_next;  /* chores and refreshes take turns */
    int64_t read_ms;     /* when a query of readers last ended */
    int64_t suspects_ms; /* the next query of suspects waits until then */
    struct cache *last_cache;
    int64_t contended_ms; /* when two caches last sent one after the other */
    struct timer wake;
    struct origin_metrics metrics;
};

/* For an origin that is all zeros, or one that is running. */
void dispatch_configure_origin(struct core *core, struct origin_queue *origin,
                               const struct origin_config *config);

void dispatch_init_cache(struct cache *cache, struct origin_queue *origin);
void dispatch_configure_cache(struct cache *cache);

static inline enum lane dispatch_lane(const struct flight *flight)
{
    if (flight->asker)
        return LANE_NESTED;
    return flight->background || flight->is_warming ? LANE_REFRESH
           : flight->verdict == VERDICT_FLOOD       ? LANE_SUSPECT
                                                    : LANE_READ;
}

void dispatch_add(struct flight *flight);
void dispatch_unqueue(struct flight *flight);

/* The chore's `origin`, `done` and batch are set. */
void dispatch_add_chore(struct chore *chore);
void dispatch_fail_chores(struct origin_queue *origin);

/* Makes a flight a background one, unless the origin has too many of those. */
bool dispatch_admit_refresh(struct flight *flight);

/* A request now waits for this background or warming flight. */
void dispatch_promote(struct flight *flight, bool is_warming);

/* A loader of `asker` now waits for this flight. */
void dispatch_nest(struct flight *flight, const struct cache_config *asker);

void dispatch_forget(struct flight *flight);
void dispatch_fail_queued(struct cache *cache, struct blob *cause);

/* Appends the batches that may leave now. */
void dispatch_run(struct core *core, struct list *batches);

struct origin_queue *dispatch_origin_of(struct batch *batch);
void dispatch_done(struct core *core, struct batch *batch);
