/* What a run is like. Its seed picks each option, unless the command line has fixed it. */
#pragma once

#include "base/random.h"
#include "config/config.h"

/* X(name, the values to pick from) */
#define SCENARIO_OPTIONS(X)                                                                       \
    X(nodes, 2, 2, 3, 3, 4)                                                                       \
    X(shards, 0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 3) /* 0: one node and no Redis; 1: standalone */      \
    X(rows, 1, 2, 2, 4)                        /* in each cache */                                \
    X(spellings, 1, 1, 2)                                                                         \
    X(fence, 0, 0, 0, 0, 0, 0, 1, 2) /* enum fence; unless 0, the spellings fold apart */         \
    X(strict_caches, 0, 0, 0, 1, 2)                                                               \
    X(ttl_ms, 150, 600, 600000, 600000, 600000, TIME_NEVER)                                       \
    X(jitter_percent, 0, 10, 50)                                                                  \
    X(refresh_percent, 0, 30, 80) /* 0: off */                                                    \
    X(absent_ttl_ms, 0, 100, 60000, 60000)                                                        \
    X(stale_if_error_ms, 0, 0, 300, 60000)                                                        \
    X(has_fallback, 0, 0, 0, 1)                                                                   \
    X(deadline_ms, 400, 400, 1000, 2000)                                                          \
    X(max_unconfirmed_ms, 120, 400, 400, 1000, 5000)                                              \
    X(double_delete_ms, 0, 0, 40, 200)                                                            \
    X(connections, 1, 2, 10)                                                                      \
    X(query_timeout_ms, 300, 1000)                                                                \
    X(tiny_memory, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1)                                                  \
    X(redis_timeout_ms, 30, 75)                                                                   \
    X(log_records, 2, 8, 64, 64)                                                                  \
    X(log_slot, 0, 1, 2)                                                                          \
    X(latency_ms, 1, 3, 10) /* the longest way to or from a healthy Redis */                      \
    X(query_ms, 2, 20, 60, 250)                                                                   \
    X(skew_ms, 0, 300, 3600000)                                                                   \
    X(read_gap_ms, 4, 10, 30) /* each gap is a mean */                                            \
    X(write_gap_ms, 20, 80, 80, 300, 1000)                                                        \
    X(clear_percent, 0, 0, 10, 50) /* of writes */                                                \
    X(fault_gap_ms, 40, 120, 400)                                                                 \
    X(fault_percent, 0, 15, 15, 30, 30, 30, 60, 100) /* the share of kinds of fault that is on */ \
    X(filter, 0, 0, 0, 1, 2, 3, 3, 3)                /* off, auto, on, trusted */                 \
    X(filter_capacity, 4, 200)                                                                    \
    X(flood, 0, 0, 0, 0, 1) /* of reads for absent keys, if there is a filter */                  \
    X(breaker, 0, 1)                                                                              \
    X(rate, 0, 0, 0, 0, 0, 25, 120) /* each rate is for a second, and 0 is no limit */            \
    X(fleet_rate, 0, 0, 0, 0, 0, 30, 150)                                                         \
    X(cache_rate, 0, 0, 0, 0, 0, 0, 0, 20)                                                        \
    X(replica, 0, 0, 1)                                                                           \
    X(outage_ms, 0) /* when Redis is killed and every node restarted; 0: never */                 \
    X(duration_ms, 2000)

struct scenario {
#define X(name, ...) int64_t name;
    SCENARIO_OPTIONS(X)
#undef X
};

enum {
    SCENARIO_CACHES = 2,
    SCENARIO_BREAKER_QUERIES = 3,
    SCENARIO_BREAKER_PAUSE_MS = 100,
    SCENARIO_FREE = -1, /* as the value of an option that is not fixed */
};

void scenario_free_all(struct scenario *fixed);

/* Takes NAME=NUMBER. */
bool scenario_fix(struct scenario *fixed, const char *assignment);

struct scenario scenario_pick(const struct scenario *fixed, struct random *random);
struct config *scenario_config(const struct scenario *scenario);
void scenario_print(const struct scenario *scenario);
