/* Runs reads through a real memory tier, to see how many it would answer. */
#pragma once

#include "cli/key_file.h"
#include "insight/trace.h"

struct replay {
    int64_t requests, hits;
};

/* Replays the keys on a tier that begins empty. */
bool replay_file(struct key_file *keys, size_t entries, struct replay *replay, struct error *error);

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
