/* Moments and durations are int64_t milliseconds. A moment fits 40 bits. */
#pragma once

#include <stdint.h>

/* The moment that never comes, and the duration that never ends. */
#define TIME_NEVER ((INT64_C(1) << 40) - 1)

static inline int64_t time_add(int64_t moment_ms, int64_t duration_ms)
{
    return moment_ms + duration_ms < TIME_NEVER ? moment_ms + duration_ms : TIME_NEVER;
}
