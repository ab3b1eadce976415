/* libevent's events, with delays in milliseconds. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

/* Adds the event with a timeout, in place of any that it had. Fails when memory runs out. */
static inline bool alarm_set(struct event *event, int64_t delay_ms)
{
    return event_add(event, &(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000}) == 0;
}

/* Runs the event once the present callback has returned, before the loop waits again. */
static inline void alarm_ring(struct event *event)
{
    event_active(event, EV_TIMEOUT, 0);
}

/* Accepts NULL. */
static inline void alarm_destroy(struct event *event)
{
    if (event)
        event_free(event);
}
