/*
 * Timers for one thread, in an intrusive pairing heap, so that setting one cannot fail. They read
 * no clock. All zeros is an empty heap, and with `fire` set, a timer that is not running.
 */
#pragma once

#include "base/moment.h"

#include <stdbool.h>

struct timer {
    void (*fire)(struct timer *timer);
    int64_t due_ms;
    bool running;
    struct timer *child, *next, *previous; /* a first child's `previous` is its parent */
};

struct timers {
    struct timer *root;
};

/* Starts or moves a timer. TIME_NEVER stops it. */
void timer_set(struct timers *timers, struct timer *timer, int64_t due_ms);

/* Like timer_set, but never postpones. */
void timer_advance(struct timers *timers, struct timer *timer, int64_t due_ms);

void timer_stop(struct timers *timers, struct timer *timer);

/* Stops and fires every timer that is due, earliest first. */
void timers_fire(struct timers *timers, int64_t now_ms);

int64_t timers_next_ms(const struct timers *timers);
