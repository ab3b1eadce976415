/*
 * How many queries an origin bears at once. The limit falls by a quarter when a query takes far
 * longer than its like usually do, and rises by about one for each round of queries that do not.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct limit {
    double value, ceiling;
    int64_t cut_ms; /* queries sent before the last cut say nothing about it */
};

/* What one cache's queries usually take, by the logarithm of their number of keys. */
struct usual_latency {
    double ms[9];
    bool known[9];
};

struct limit_sample {
    size_t keys;
    int64_t sent_ms, elapsed_ms;
    bool timed_out;
};

void limit_observe(struct limit *limit, struct usual_latency *usual, struct limit_sample sample);

/* Starts again from one query at a time. */
void limit_restart(struct limit *limit, int64_t now_ms);
