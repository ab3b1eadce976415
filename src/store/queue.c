#include "store/queue.h"

#include <assert.h>

void queues_init(struct queues *queues, struct pool *pool, size_t segment_bytes)
{
    *queues = (struct queues){.pool = pool, .segment_bytes = segment_bytes};
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        list_init(&queues->of[i].segments);
    for (size_t i = 0; i <= QUEUE_GRADES; i++)
        list_init(&queues->grades[i]);
    list_init(&queues->reviewed);
    list_init(&queues->unreviewed);
}

static struct segment *newest(const struct queue *queue)
{
    return list_owner(&queue->segments, queue->segments.previous,
                      offsetof(struct segment, queue_link));
}

static size_t hole_bytes(const struct segment *segment)
{
    return segment->end - segment->start - segment->live_bytes;
}

static size_t grade_of(const struct queues *queues, const struct segment *segment)
{
    if (segment->live_bytes == 0)
        return QUEUE_GRADES;
    return hole_bytes(segment) * QUEUE_GRADES / queues->segment_bytes;
}

static void regrade(struct queues *queues, struct segment *segment)
{
    list_remove(&segment->grade_link);
    if (segment != newest(&queues->of[segment->queue]))
        list_append(&queues->grades[grade_of(queues, segment)], &segment->grade_link);
}

bool queue_has_room(const struct queues *queues, enum queue_name name, size_t size)
{
    const struct segment *last = newest(&queues->of[name]);
    return last && sizeof *last + last->end + size <= queues->segment_bytes;
}

struct store_entry *queue_reserve(struct queues *queues, enum queue_name name, size_t size)
{
    struct segment *last = newest(&queues->of[name]);
    if (queue_has_room(queues, name, size))
        return (void *)(last->data + last->end);
    struct segment *segment = pool_take(queues->pool, BLOCK_DENSE, queues->segment_bytes);
    if (!segment)
        return NULL;
    *segment = (struct segment){.block = segment->block, .queue = name};
    list_append(&queues->of[name].segments, &segment->queue_link);
    list_append(&queues->reviewed, &segment->review_link);
    list_init(&segment->grade_link);
    if (last)
        regrade(queues, last);
    return (void *)segment->data;
}

void queue_commit(struct queues *queues, struct store_entry *entry, int64_t discard_ms)
{
    struct segment *segment = segment_of(queues, entry);
    struct queue *queue = &queues->of[segment->queue];
    entry->live = true;
    segment->end += entry_size(entry);
    segment->live_bytes += entry_size(entry);
    queue->weight += entry_weight(entry);
    timer_advance(&queues->expiries, &segment->expiry, discard_ms);
}

void queue_remove(struct queues *queues, struct store_entry *entry)
{
    struct segment *segment = segment_of(queues, entry);
    struct queue *queue = &queues->of[segment->queue];
    size_t grade = grade_of(queues, segment);
    entry->live = false;
    segment->live_bytes -= entry_size(entry);
    queue->weight -= entry_weight(entry);
    queues->hole_bytes += entry_size(entry);
    if (grade_of(queues, segment) != grade)
        regrade(queues, segment);
}

struct store_entry *segment_next(struct segment *segment, size_t *offset)
{
    while (segment->live_bytes && *offset < segment->end) {
        struct store_entry *entry = (void *)(segment->data + *offset);
        *offset += entry_size(entry);
        if (entry->live)
            return entry;
    }
    return NULL;
}

struct store_entry *queue_oldest(struct queues *queues, enum queue_name name)
{
    for (struct segment *segment;
         (segment = LIST_FRONT(&queues->of[name].segments, struct segment, queue_link));) {
        size_t offset = segment->start, grade = grade_of(queues, segment);
        struct store_entry *entry = segment_next(segment, &offset);
        if (!entry) {
            queues_release(queues, segment);
            continue;
        }
        /* What the queue's end has passed is about to be released, and is not worth compacting. */
        size_t start = offset - entry_size(entry);
        queues->hole_bytes -= start - segment->start;
        segment->start = start;
        if (grade_of(queues, segment) != grade)
            regrade(queues, segment);
        return entry;
    }
    return NULL;
}

struct segment *queues_hollowest(const struct queues *queues, int grade)
{
    for (int i = QUEUE_GRADES; i >= grade; i--) {
        if (!list_is_empty(&queues->grades[i]))
            return LIST_FRONT(&queues->grades[i], struct segment, grade_link);
    }
    return NULL;
}

void queues_release(struct queues *queues, struct segment *segment)
{
    assert(segment->live_bytes == 0);
    struct queue *queue = &queues->of[segment->queue];
    queues->hole_bytes -= hole_bytes(segment);
    list_remove(&segment->queue_link);
    list_remove(&segment->grade_link);
    list_remove(&segment->review_link);
    if (newest(queue))
        regrade(queues, newest(queue));
    timer_stop(&queues->expiries, &segment->expiry);
    pool_retire(&segment->block);
}
