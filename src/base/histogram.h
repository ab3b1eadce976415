/* Counts of values by powers of two. All zeros is an empty histogram. */
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_BUCKETS = 25
};

struct histogram {
    uint64_t count, sum;
    /* Each has the values above the previous bound, up to its own. The last has no bound. */
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline uint64_t histogram_bound(unsigned bucket)
{
    return UINT64_C(1) << bucket;
}

static inline unsigned histogram_bucket(uint64_t value)
{
    unsigned bucket = value <= 1 ? 0 : 64 - (unsigned)__builtin_clzll(value - 1);
    return bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1;
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    histogram->count++;
    histogram->sum += value;
    histogram->buckets[histogram_bucket(value)]++;
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* An estimate of the value that this share of the values do not exceed. 0 if there are none. */
double histogram_quantile(const struct histogram *histogram, double share);
