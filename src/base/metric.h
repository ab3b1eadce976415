/* Every figure that a node reports, declared once: X(name, kind, help). */
#pragma once

#include "base/histogram.h"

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
    X(memory_read_ns, HISTOGRAM, "Time to answer a command from memory, for a sample of them.")  \
    X(redis_read_us, HISTOGRAM, "Time that a read waited, if Redis answered it.")                \
    X(origin_read_us, HISTOGRAM, "Time that a read waited, if the origin answered it.")          \
    X(redis_hits, COUNTER, "Misses answered from Redis.")                                        \
    X(lease_waits, COUNTER, "Fetches that waited for another node's load.")                      \
    X(refused_fills, COUNTER, "Loads that Redis refused to keep, as their lease was gone.")      \
    X(stale_answers, COUNTER, "Reads answered with a stale value while the origin failed.")      \
    X(fallback_answers, COUNTER, "Reads answered with the fallback.")                            \
    X(loads, COUNTER, "Keys sent to the origin.")                                                \
    X(absent_loads, COUNTER, "Loads that found no row.")                                         \
    X(absent_keys, COUNTER, "Distinct keys that were absent or invalid, each once a minute.")    \
    X(first_loads, COUNTER, "About how many rows were loaded for a reader for the first time.")  \
    X(reloads, COUNTER, "About how many were loaded for a reader although held before.")         \
    X(reloaded_keys, COUNTER, "Distinct keys among the reloads, each once a minute.")            \
    X(piled_reads, COUNTER, "Reads that waited in a crowd for one of a few missing keys.")       \
    X(piled_keys, COUNTER, "Distinct keys that they waited for, each once a minute.")            \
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
    X(query_us, HISTOGRAM, "Time that a query took.")                                          \
    X(batch_keys, HISTOGRAM, "Keys in a query.")                                               \
    X(queue_wait_us, HISTOGRAM, "Time that a key waited for its query.")                       \
    X(replica_queries, COUNTER, "Queries that a replica answered.")                            \
    X(breaker_open, GAUGE, "1 while the origin's breaker is open.")                            \
    X(breaker_openings, COUNTER, "Times that its breaker, or one of its caches', has opened.") \
    X(concurrency_limit, GAUGE, "The working limit on queries in flight.")                     \
    X(feed_leader, GAUGE, "1 while this node reads the origin's feed for the fleet.")          \
    X(feed_gaps, COUNTER, "Times that the feed began here with no position to resume at.")     \
    X(feed_failures, COUNTER, "Times that the feed lost the database, or could not reach it.") \
    X(running_queries, GAUGE, "Queries in flight.")                                            \
    X(queued_keys, GAUGE, "Keys that wait for a query.")

/* Of each primary. Its own counters count from when this node first reached it. */
#define REDIS_METRICS(X)                                                                        \
    X(redis_up, GAUGE, "1 if the server answered when it was last asked.")                      \
    X(redis_failures, COUNTER, "Times that it was asked for these figures and did not answer.") \
    X(redis_restarts, COUNTER, "Times that it was found to have restarted.")                    \
    X(redis_ping_us, HISTOGRAM, "Time that it took to answer, once a second.")                  \
    X(redis_keyspace_hits, COUNTER, "Its lookups, by any client, that found the key.")          \
    X(redis_keyspace_misses, COUNTER, "Its lookups that did not.")                              \
    X(redis_commands, COUNTER, "Commands that it ran.")                                         \
    X(redis_input_bytes, COUNTER, "Bytes that it read from the network.")                       \
    X(redis_output_bytes, COUNTER, "Bytes that it wrote to the network.")                       \
    X(redis_expired_keys, COUNTER, "Keys that expired in it.")                                  \
    X(redis_evicted_keys, COUNTER, "Keys that it evicted to stay within maxmemory.")            \
    X(redis_memory_used_bytes, GAUGE, "Memory that it has allocated.")                          \
    X(redis_memory_resident_bytes, GAUGE, "Memory that it occupies, fragmentation included.")   \
    X(redis_memory_limit_bytes, GAUGE, "Its maxmemory, or else its machine's memory.")          \
    X(redis_clients, GAUGE, "Its client connections.")                                          \
    X(redis_replicas, GAUGE, "Its connected replicas.")

#define METRIC_TYPE_COUNTER uint64_t
#define METRIC_TYPE_GAUGE uint64_t
#define METRIC_TYPE_HISTOGRAM struct histogram
#define METRIC_FIELD(name, kind, help) METRIC_TYPE_##kind name;

struct node_metrics {
    NODE_METRICS(METRIC_FIELD)
};

struct cache_metrics {
    CACHE_METRICS(METRIC_FIELD)
};

struct origin_metrics {
    ORIGIN_METRICS(METRIC_FIELD)
};

struct redis_metrics {
    REDIS_METRICS(METRIC_FIELD)
};

enum metric_scope {
    METRIC_NODE,
    METRIC_CACHE,
    METRIC_ORIGIN,
    METRIC_REDIS,
    METRIC_SERVER, /* declared in server/metrics.h */
    METRIC_SCOPE_COUNT
};

enum metric_kind {
    METRIC_COUNTER,
    METRIC_GAUGE,
    METRIC_HISTOGRAM
};

struct metric {
    const char *name;
    enum metric_kind kind;
    const char *help;
    unsigned at; /* its place among the values */
};

/* The figures of the node, of its server, or of one cache, origin or shard. */
struct metric_set {
    enum metric_scope scope;
    const char *owner; /* a name, or a shard's address; NULL for the node and the server */
    const struct metric *metrics;
    const uint64_t *values; /* read them with the functions below */
    unsigned count;
};

typedef void metric_visitor(void *context, const struct metric_set *set);

/* `values` is the scope's struct above. With NULL, the set only lists the metrics. */
struct metric_set metric_set_of(enum metric_scope scope, const char *owner, const void *values);

/* The value of a counter or gauge, or a histogram's count. */
static inline uint64_t metric_value(const struct metric_set *set, unsigned index)
{
    return set->values[set->metrics[index].at];
}

struct histogram metric_histogram(const struct metric_set *set, unsigned index);

/* What owns a set: "cache", "origin" or "shard"; NULL for the node and the server. */
const char *metric_scope_label(enum metric_scope scope);

/* As Prometheus has it. */
const char *metric_kind_name(enum metric_kind kind);
