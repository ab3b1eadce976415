/*
 * The node's last few minutes, second by second. It does no I/O and reads no clock; one thread
 * uses it. In its figures a counter or histogram is the change during that time, and a gauge is the
 * value at its end.
 */
#pragma once

#include "base/metric.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    HISTORY_SECONDS = 300,
    HISTORY_DETAIL_SECONDS = 60, /* for this long, figures are also kept for each owner */
};

union figures {
    struct node_metrics node;
    struct cache_metrics cache;
    struct origin_metrics origin;
    struct redis_metrics redis;
    uint64_t values[sizeof(struct cache_metrics) / sizeof(uint64_t)];
};

/* The node, or one cache, origin or shard. */
struct series {
    enum metric_scope scope;
    char *owner; /* "" for the node */
    /* By age: [0] is the second that has not yet ended. NULL where nothing changed. */
    union figures *seconds[HISTORY_DETAIL_SECONDS + 1];
    union figures latest; /* as last sampled: counters are totals */
    union figures closed; /* `latest` when the last second ended */
    bool is_present;      /* the latest sample had it */
};

/* Sums over every owner. */
struct second {
    int64_t end_ms;
    struct cache_metrics caches;
    struct origin_metrics origins;
};

struct history {
    int64_t started_ms, sampled_ms;
    struct series **series;
    size_t series_count, cursor;
    struct second seconds[HISTORY_SECONDS]; /* a ring */
    size_t ended;                           /* how many seconds have */
};

struct history *history_create(int64_t now_ms);
void history_destroy(struct history *history); /* accepts NULL */

/*
 * A sample is a beginning, and then each set. It brings the present second up to date, and may be
 * taken at any time. What there is no memory for is left out.
 */
void history_begin_sample(struct history *history, int64_t now_ms);
metric_visitor history_take;

/* Ends the present second at the latest sample. */
void history_end_second(struct history *history);

/* The second that ended `age` seconds ago, from 1; or NULL. */
const struct second *history_second(const struct history *history, size_t age);

/* NULL if there is none. */
const struct series *history_find(const struct history *history, enum metric_scope scope,
                                  const char *owner);

/* Counters and histograms summed over `count` seconds from `age` back; gauges at their highest. */
union figures series_sum(const struct series *series, size_t age, size_t count);

static inline union figures series_minute(const struct series *series)
{
    return series_sum(series, 0, HISTORY_DETAIL_SECONDS + 1);
}

/* Reads by how they were answered. */
struct answers {
    uint64_t memory, redis, origin, filter, stale, fallback, invalid, overloaded, unavailable;
};

struct answers answers_of(const struct cache_metrics *cache);

/* Every read of a key that fits the cache's pattern, and those that needed no origin. */
uint64_t cache_reads(const struct cache_metrics *cache);
uint64_t cache_hits(const struct cache_metrics *cache);
