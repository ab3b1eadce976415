/* Runs reads through a real memory tier, to see how many it would answer. */
#pragma once

#include "insight/trace.h"

#include <stdio.h>

struct replay {
    int64_t requests, hits;
};

/* Replays one key a line, from empty. Returns what went wrong, or NULL. */
const char *replay_file(FILE *file, size_t entries, struct replay *replay);

/* What a node's report `trace` holds. */
struct traffic_sample {
    struct trace_record *records;
    size_t count;
    double share;
    bool is_whole;
};

struct hit_forecast {
    double reads;
    double hit_ratio, warm_hit_ratio; /* the second is of the later half */
};

/* What a tier of this size would have made of all the traffic. False for lack of memory. */
bool replay_sample(const struct traffic_sample *sample, double memory_bytes,
                   struct hit_forecast *forecast);
