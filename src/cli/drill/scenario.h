/* The incidents that the drill stages, and what it measures in each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SCENARIO_COUNT = 6,
    SCENARIO_MAX_ROWS = 2000,
    SCENARIO_CLIENTS = 200,
    SCENARIO_CONNECTIONS = 10, /* that the database serves at once */
    SCENARIO_QUERY_MS = 10,
};

enum fault {
    FAULT_NONE,
    FAULT_REDIS_DIES,     /* a quarter of the way through */
    FAULT_DATABASE_FAILS, /* likewise */
    FAULT_RACE,           /* a write overtakes the first query of every fourth row; no warming */
};

struct scenario {
    const char *name, *title, *story;
    const char *options; /* of the node's cache besides `ttl`, as YAML */
    int64_t ttl_ms;
    int64_t query_ms;
    int64_t rows; /* the ids from 1 to this are read */
    int64_t reads, reads_a_second;
    int64_t absent_percent; /* of the reads: each is for a new id that has no row */
    bool awaits_filter;
    enum fault fault;
};

extern const struct scenario scenarios[SCENARIO_COUNT];

enum side {
    SIDE_PLAIN,
    SIDE_SEAWALL,
    SIDE_COUNT
};

struct outcome {
    int64_t queries;
    int64_t hits;              /* answered by a cache or the filter */
    int64_t errors;            /* reads with no answer, or with a wrong nil */
    int64_t stale;             /* older than a write whose DEL had returned before the read began */
    int64_t past_ttl;          /* served under `stale_if_error` */
    int64_t median_us, p99_us; /* from when each read was due, so that a backlog counts */
};

struct result {
    const struct scenario *scenario;
    struct outcome sides[SIDE_COUNT];
};
