/* Lives are cut to seconds, on both sides alike, so that each incident fits in a few. */
#include "cli/drill/scenario.h"

enum {
    LONG_TTL_MS = 600000
};

const struct scenario scenarios[SCENARIO_COUNT] = {
    {
        .name = "penetration",
        .title = "Penetration",
        .story = "Three reads in four are for ids that do not exist, and no id comes twice.",
        .options = "filter: {mode: trusted, origin: shop, keys: SELECT id FROM product}",
        .ttl_ms = LONG_TTL_MS,
        .query_ms = SCENARIO_QUERY_MS,
        .rows = 1000,
        .reads = 4000,
        .reads_a_second = 2000,
        .absent_percent = 75,
        .awaits_filter = true,
    },
    {
        .name = "breakdown",
        .title = "Breakdown",
        .story = "Everyone reads one key, whose query is slow, and it expires.",
        .options = "",
        .ttl_ms = 1000,
        .query_ms = 100,
        .rows = 1,
        .reads = 3000,
        .reads_a_second = 2000,
    },
    {
        .name = "mass-expiry",
        .title = "Mass expiry",
        .story = "2,000 keys that were loaded together reach the end of their life together.",
        .options = "",
        .ttl_ms = 1500,
        .query_ms = SCENARIO_QUERY_MS,
        .rows = SCENARIO_MAX_ROWS,
        .reads = 10000,
        .reads_a_second = 4000,
    },
    {
        .name = "redis-down",
        .title = "Redis down",
        .story = "Redis is killed, and stays down for longer than the node trusts its memory.",
        .options = "max_unconfirmed: 1s",
        .ttl_ms = LONG_TTL_MS,
        .query_ms = SCENARIO_QUERY_MS,
        .rows = 200,
        .reads = 5000,
        .reads_a_second = 2000,
        .fault = FAULT_REDIS_DIES,
    },
    {
        .name = "origin-down",
        .title = "Origin down",
        .story = "Every query begins to fail, and then the cached rows expire.",
        .options = "stale_if_error: 1m",
        .ttl_ms = 1000,
        .query_ms = SCENARIO_QUERY_MS,
        .rows = 200,
        .reads = 4000,
        .reads_a_second = 2000,
        .fault = FAULT_DATABASE_FAILS,
    },
    {
        .name = "stale-fill",
        .title = "The stale-fill race",
        .story =
            "For one row in four, a write and its DEL overtake the query that fills the cache.",
        .options = "",
        .ttl_ms = LONG_TTL_MS,
        .query_ms = SCENARIO_QUERY_MS,
        .rows = 200,
        .reads = 1000,
        .reads_a_second = 800,
        .fault = FAULT_RACE,
    },
};
