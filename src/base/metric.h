/* Every figure that a node reports, declared once: X(name, kind, help). */
#pragma once

#include <stdint.h>

#define NODE_METRICS(X)                                                                          \
    X(memory_budget_bytes, GAUGE, "Budget of the memory tier.")                                  \
    X(memory_used_bytes, GAUGE, "Bytes that the memory tier holds, overhead included.")          \
    X(memory_entries, GAUGE, "Entries in the memory tier.")                                      \
    X(memory_evictions, COUNTER, "Entries evicted to stay within the budget.")                   \
    X(flights, GAUGE, "Fetches in progress.")                                                    \
    X(waiting_reads, GAUGE, "Reads that wait for a fetch.")                                      \
    X(fleet_nodes, GAUGE, "The count of nodes by which fleet_rate is shared.")                   \
    X(log_records, COUNTER, "Records heard from the change log.")                                \
    X(log_confirmations, COUNTER, "Times that the node confirmed that it had the whole log.")    \
    X(log_gaps, COUNTER, "Times that it lost its place in the log and dropped its memory tier.") \
    X(unconfirmed_ms, GAUGE, "Time since the moment up to which it has heard everything.")       \
    X(undelivered_invalidations, GAUGE, "Invalidations that Redis has yet to take.")             \
    X(doubts, COUNTER, "Times that it cleared the fleet's caches for invalidations that it lost.")

#define CACHE_METRICS(X)                                                                         \
    X(memory_hits, COUNTER, "Reads answered from memory.")                                       \
    X(misses, COUNTER, "Reads that had to wait for a fetch.")                                    \
    X(redis_hits, COUNTER, "Misses answered from Redis.")                                        \
    X(lease_waits, COUNTER, "Fetches that waited for another node's load.")                      \
    X(refused_fills, COUNTER, "Loads that Redis refused to keep, as their lease was gone.")      \
    X(stale_answers, COUNTER, "Reads answered with a stale value while the origin failed.")      \
    X(fallback_answers, COUNTER, "Reads answered with the fallback.")                            \
    X(loads, COUNTER, "Keys sent to the origin.")                                                \
    X(absent_loads, COUNTER, "Loads that found no row.")                                         \
    X(refreshes, COUNTER, "Background reloads begun.")                                           \
    X(invalidations, COUNTER, "Keys invalidated on this node.")                                  \
    X(clears, COUNTER, "Times that the whole cache was invalidated on this node.")               \
    X(feed_invalidations, COUNTER, "Keys that this node's feed invalidated.")                    \
    X(feed_clears, COUNTER, "Times that this node's feed cleared the cache.")                    \
    X(feed_lag_ms, GAUGE, "Time since the moment up to which the feed is known to be complete.") \
    X(feed_confirmed, GAUGE, "1 if a feed covers the cache and lags less than max_unconfirmed.") \
    X(overtaken_flights, COUNTER, "Fetches that an invalidation voided.")                        \
    X(suspects, COUNTER,                                                                         \
      "Keys that the filter had not seen and let by, or absent ones before it was built.")       \
    X(floods, COUNTER, "Times that suspects have come faster than 100 a second.")                \
    X(filter_answers, COUNTER, "Reads that the filter answered nil.")                            \
    X(filter_builds, COUNTER, "Filters built, or taken from another node.")                      \
    X(filter_queries, COUNTER, "Pages of keys scanned for the filter.")                          \
    X(filter_keys, GAUGE, "About how many keys the filter has.")                                 \
    X(filter_bytes, GAUGE, "Size of the filter.")                                                \
    X(filter_complete, GAUGE, "1 if the filter may answer nil in a flood.")                      \
    X(cache_breaker_open, GAUGE, "1 while the origin refuses this cache's queries.")             \
    X(pinned_keys, GAUGE, "Keys that are pinned.")                                               \
    X(warmed_keys, COUNTER, "Keys fetched to warm the cache.")                                   \
    X(audits, COUNTER, "Served values compared with the origin.")                                \
    X(audit_mismatches, COUNTER, "Served values that had changed with no invalidation.")         \
    X(invalid_keys, COUNTER, "Requests answered INVALIDKEY.")                                    \
    X(overloaded_reads, COUNTER, "Requests answered OVERLOADED.")                                \
    X(unavailable_reads, COUNTER, "Requests answered UNAVAILABLE.")

#define ORIGIN_METRICS(X)                                                                      \
    X(queries, COUNTER, "Queries sent.")                                                       \
    X(failed_queries, COUNTER, "Queries that failed or timed out.")                            \
    X(replica_queries, COUNTER, "Queries that a replica answered.")                            \
    X(breaker_open, GAUGE, "1 while the origin's breaker is open.")                            \
    X(breaker_openings, COUNTER, "Times that its breaker, or one of its caches', has opened.") \
    X(concurrency_limit, GAUGE, "The working limit on queries in flight.")                     \
    X(feed_leader, GAUGE, "1 while this node reads the origin's feed for the fleet.")          \
    X(feed_gaps, COUNTER, "Times that the feed began here with no position to resume at.")     \
    X(feed_failures, COUNTER, "Times that the feed lost the database, or could not reach it.") \
    X(running_queries, GAUGE, "Queries in flight.")                                            \
    X(queued_keys, GAUGE, "Keys that wait for a query.")

#define METRIC_FIELD(name, kind, help) uint64_t name;

struct node_metrics {
    NODE_METRICS(METRIC_FIELD)
};

struct cache_metrics {
    CACHE_METRICS(METRIC_FIELD)
};

struct origin_metrics {
    ORIGIN_METRICS(METRIC_FIELD)
};

enum metric_scope {
    METRIC_NODE,
    METRIC_CACHE,
    METRIC_ORIGIN
};

enum metric_kind {
    METRIC_COUNTER,
    METRIC_GAUGE
};

struct metric {
    const char *name;
    enum metric_kind kind;
    const char *help;
};

/* The figures of the node, of one cache or of one origin. */
struct metric_set {
    enum metric_scope scope;
    const char *owner; /* the cache's or origin's name; NULL for the node */
    const struct metric *metrics;
    const uint64_t *values; /* one for each metric */
    unsigned count;
};

typedef void metric_visitor(void *context, const struct metric_set *set);

/* `values` is the scope's struct above. With NULL, the set only lists the metrics. */
struct metric_set metric_set_of(enum metric_scope scope, const char *owner, const void *values);
