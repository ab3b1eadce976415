/* The machine's monotonic clock. The core never reads it: it is told the time. */
#pragma once

#include "base/moment.h"

#include <time.h>

/* The clock starts years in, so that a value loaded before this machine booted has a moment. */
#define CLOCK_START_MS (INT64_C(1) << 38)

/* Only for differences. */
static inline int64_t clock_stopwatch_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t clock_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return CLOCK_START_MS * 1000 + now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline int64_t clock_now_ms(void)
{
    return clock_now_us() / 1000;
}

/* The calendar's time, only for showing to people. */
static inline int64_t clock_unix_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/*
 * A cheap reading that is never behind the true time, for deciding that something has not yet
 * expired. The coarse clock lags by up to two of the kernel's ticks, which are 10 ms at most.
 */
static inline int64_t clock_ceiling_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return CLOCK_START_MS + now.tv_sec * 1000 + (uint32_t)now.tv_nsec / 1000000 + 20;
}

/* A moment as CLOCK_MONOTONIC has it, for timed waits. */
static inline struct timespec clock_timespec(int64_t moment_ms)
{
    int64_t ms = moment_ms - CLOCK_START_MS;
    return (struct timespec){ms / 1000, ms % 1000 * 1000000};
}
