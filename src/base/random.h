/* A seeded generator (SplitMix64), so that one seed replays a run. Not for secrets. */
#pragma once

#include <stdint.h>

struct random {
    uint64_t state;
};

/* Scrambles a number, one to one. */
static inline uint64_t random_mix(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
    return bits ^ (bits >> 31);
}

static inline uint64_t random_next(struct random *random)
{
    return random_mix(random->state += UINT64_C(0x9E3779B97F4A7C15));
}

/* From 0 up to, but not including, `bound`, which is positive. */
static inline int64_t random_below(struct random *random, int64_t bound)
{
    return (int64_t)(random_next(random) % (uint64_t)bound);
}
