#include "base/timer.h"

#include <stddef.h>

/* Joins two heaps whose roots have no siblings. */
static struct timer *meld(struct timer *a, struct timer *b)
{
    if (!a || !b)
        return a ? a : b;
    struct timer *parent = b->due_ms < a->due_ms ? b : a, *child = parent == a ? b : a;
    child->previous = parent;
    child->next = parent->child;
    if (child->next)
        child->next->previous = child;
    parent->child = child;
    return parent;
}

static struct timer *take_first(struct timer **siblings)
{
    struct timer *first = *siblings;
    if (first) {
        *siblings = first->next;
        first->next = first->previous = NULL;
    }
    return first;
}

static struct timer *meld_siblings(struct timer *siblings)
{
    struct timer *pairs = NULL, *heap = NULL;
    while (siblings) {
        struct timer *first = take_first(&siblings);
        struct timer *pair = meld(first, take_first(&siblings));
        pair->next = pairs;
        pairs = pair;
    }
    while (pairs)
        heap = meld(heap, take_first(&pairs));
    return heap;
}

void timer_stop(struct timers *timers, struct timer *timer)
{
    if (!timer->running)
        return;
    if (timer == timers->root)
        timers->root = NULL;
    else if (timer->previous->child == timer)
        timer->previous->child = timer->next;
    else
        timer->previous->next = timer->next;
    if (timer->next)
        timer->next->previous = timer->previous;
    timers->root = meld(timers->root, meld_siblings(timer->child));
    *timer = (struct timer){.fire = timer->fire};
}

void timer_set(struct timers *timers, struct timer *timer, int64_t due_ms)
{
    timer_stop(timers, timer);
    if (due_ms >= TIME_NEVER)
        return;
    timer->due_ms = due_ms;
    timer->running = true;
    timers->root = meld(timers->root, timer);
}

void timer_advance(struct timers *timers, struct timer *timer, int64_t due_ms)
{
    if (!timer->running || due_ms < timer->due_ms)
        timer_set(timers, timer, due_ms);
}

void timers_fire(struct timers *timers, int64_t now_ms)
{
    while (timers->root && timers->root->due_ms <= now_ms) {
        struct timer *timer = timers->root;
        timer_stop(timers, timer);
        timer->fire(timer);
    }
}

int64_t timers_next_ms(const struct timers *timers)
{
    return timers->root ? timers->root->due_ms : TIME_NEVER;
}
