/*
 * Where entries lie: first-in, first-out queues, each a log of segments. Entries are appended with
 * no links and no rounding. One that dies leaves a hole until its whole segment is released.
 * For the writer only.
 */
#pragma once

#include "base/timer.h"
#include "store/entry.h"

enum queue_name {
    QUEUE_SMALL, /* new entries, on probation */
    QUEUE_MAIN,
    QUEUE_MINOR,
    QUEUE_PINNED,
    QUEUE_COUNT
};

enum {
    QUEUE_GRADES = 8
};

struct segment {
    struct block block;
    struct list queue_link, grade_link, review_link;
    struct timer expiry; /* when to look for useless entries */
    int64_t pause_ms;    /* the least time between two such looks */
    enum queue_name queue;
    size_t start, end; /* offsets in `data`; all before `start` is dead */
    size_t live_bytes;
    _Alignas(struct store_entry) char data[];
};

struct queue {
    struct list segments; /* oldest first; entries go to the last */
    size_t weight;
};

struct queues {
    struct pool *pool;
    size_t segment_bytes, hole_bytes;
    struct queue of[QUEUE_COUNT];
    struct list grades[QUEUE_GRADES + 1]; /* by eighths of holes; the last has nothing live */
    struct list reviewed, unreviewed;     /* since the last store_reconsider */
    struct timers expiries;
};

void queues_init(struct queues *queues, struct pool *pool, size_t segment_bytes);

/* Whether an entry of this size fits without a new segment. */
bool queue_has_room(const struct queues *queues, enum queue_name name, size_t size);

/* Room for an entry, or NULL. It is part of the queue once it is filled in and committed. */
struct store_entry *queue_reserve(struct queues *queues, enum queue_name name, size_t size);
void queue_commit(struct queues *queues, struct store_entry *entry, int64_t discard_ms);

/* Never releases the segment, so the caller may go on through it. */
void queue_remove(struct queues *queues, struct store_entry *entry);

/* The oldest entry, or NULL. Releases the dead segments before it. */
struct store_entry *queue_oldest(struct queues *queues, enum queue_name name);

/* A segment that takes no more entries and is at least `grade` eighths holes, or NULL. */
struct segment *queues_hollowest(const struct queues *queues, int grade);

/* The segment has nothing live. */
void queues_release(struct queues *queues, struct segment *segment);

static inline struct segment *segment_of(const struct queues *queues,
                                         const struct store_entry *entry)
{
    return (void *)((char *)entry - ((uintptr_t)entry & (queues->segment_bytes - 1)));
}

/* The first live entry from `offset` on, or NULL. Moves `offset` past it. */
struct store_entry *segment_next(struct segment *segment, size_t *offset);
