/* A token bucket. All zeros is one without a limit. */
#pragma once

#include "base/macro.h"
#include "base/moment.h"

#include <math.h>
#include <stdbool.h>

struct rate {
    double per_ms, burst, tokens;
    int64_t filled_ms; /* when it held `tokens`; it may be still to come */
};

static inline struct rate rate_with_burst(double per_second, double burst)
{
    return (struct rate){.per_ms = per_second / 1000, .burst = burst, .tokens = burst};
}

/*
 * A limit that no window of one second exceeds, its burst included. The slack is for the time that
 * queries take to arrive, which varies. Below one a second it spaces them evenly.
 */
static inline struct rate rate_ceiling(double per_second)
{
    double burst = MAX(floor(per_second / 50), 1);
    double steady = per_second < 1 ? per_second : floor(per_second) - burst + 1;
    return rate_with_burst(steady / 1.02, burst);
}

static inline double rate_tokens(const struct rate *rate, int64_t now_ms)
{
    if (rate->per_ms == 0)
        return INFINITY;
    return MIN(rate->tokens + (double)(now_ms - rate->filled_ms) * rate->per_ms, rate->burst);
}

/* Makes it another ceiling, with no more tokens than it has. */
static inline void rate_change(struct rate *rate, double per_second, int64_t now_ms)
{
    struct rate changed = rate_ceiling(per_second);
    changed.tokens = MIN(rate_tokens(rate, now_ms), changed.burst);
    changed.filled_ms = now_ms;
    *rate = changed;
}

/* The first moment, from now on, at which it holds this many. */
static inline int64_t rate_ready_ms(const struct rate *rate, double count, int64_t now_ms)
{
    double lack = count - rate_tokens(rate, now_ms);
    return lack <= 0 ? now_ms : now_ms + (int64_t)MIN(ceil(lack / rate->per_ms), 1e11);
}

static inline void rate_spend(struct rate *rate, double count, int64_t now_ms)
{
    if (rate->per_ms > 0) {
        rate->tokens = rate_tokens(rate, now_ms) - count;
        rate->filled_ms = now_ms;
    }
}

static inline bool rate_take(struct rate *rate, int64_t now_ms)
{
    bool has_one = rate_tokens(rate, now_ms) >= 1;
    if (has_one)
        rate_spend(rate, 1, now_ms);
    return has_one;
}
