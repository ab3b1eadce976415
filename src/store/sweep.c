#include "store/sweep.h"

enum {
    MIN_GRADE = 2, /* so compaction copies at most three bytes for each that it frees */
    MIN_PAUSE_MS = 250,
    MAX_PAUSE_MS = 16000,
};

static struct segment *next_to_review(struct store *store)
{
    struct queues *queues = &store->queues;
    if (timers_next_ms(&queues->expiries) <= store->now_ms)
        return CONTAINER_OF(queues->expiries.root, struct segment, expiry);
    return LIST_FRONT(&queues->unreviewed, struct segment, review_link);
}

bool sweep_expire(struct store *store)
{
    struct queues *queues = &store->queues;
    struct segment *segment = next_to_review(store);
    if (!segment)
        return false;
    int64_t earliest_ms = TIME_NEVER;
    state_prefetch(store, segment);
    size_t offset = segment->start, live_bytes = segment->live_bytes;
    for (struct store_entry *entry; (entry = segment_next(segment, &offset));) {
        if (!state_expire(store, entry))
            earliest_ms = MIN(earliest_ms, state_discard_ms(store, entry));
    }
    if (segment->live_bytes == 0) {
        queues_release(queues, segment);
        return true;
    }
    /* Growing pauses keep a segment from being read once for each entry that expires. */
    if (segment->live_bytes < live_bytes)
        segment->pause_ms = CLAMP(4 * segment->pause_ms, MIN_PAUSE_MS, MAX_PAUSE_MS);
    timer_set(&queues->expiries, &segment->expiry,
              MAX(earliest_ms, store->now_ms + segment->pause_ms));
    list_remove(&segment->review_link);
    list_append(&queues->reviewed, &segment->review_link);
    return true;
}

bool sweep_compact(struct store *store, size_t tolerated_bytes)
{
    struct queues *queues = &store->queues;
    struct segment *segment =
        queues_hollowest(queues, queues->hole_bytes > tolerated_bytes ? MIN_GRADE : QUEUE_GRADES);
    if (!segment)
        return false;
    state_prefetch(store, segment);
    size_t offset = segment->start;
    for (struct store_entry *entry; (entry = segment_next(segment, &offset));) {
        if (!state_expire(store, entry) && !state_move(store, entry, segment->queue))
            return false;
    }
    queues_release(queues, segment);
    return true;
}
