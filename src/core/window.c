#include "core/window.h"

#include "base/macro.h"
#include "base/moment.h"

#include <stdlib.h>

struct window_bucket {
    uint64_t marks[7]; /* the top 24 bits of a hash above 40 bits of moment */
    int64_t dropped_end_ms;
};

static int64_t mark_end_ms(uint64_t mark)
{
    return (int64_t)(mark & TIME_NEVER);
}

static bool mark_is_for(uint64_t mark, uint64_t hash)
{
    return (mark ^ hash) <= TIME_NEVER;
}

bool windows_init(struct windows *windows, size_t size_bytes)
{
    windows->count = MAX(size_bytes / sizeof *windows->buckets, 1);
    windows->buckets = calloc(windows->count, sizeof *windows->buckets);
    return windows->buckets != NULL;
}

void windows_free(struct windows *windows)
{
    free(windows->buckets);
}

void windows_open(struct windows *windows, uint64_t hash, int64_t end_ms, int64_t now_ms)
{
    if (end_ms <= now_ms)
        return;
    struct window_bucket *bucket = &windows->buckets[(uint32_t)hash % windows->count];
    uint64_t *place = bucket->marks;
    for (uint64_t *mark = place; mark < bucket->marks + COUNT_OF(bucket->marks); mark++) {
        if (mark_is_for(*mark, hash)) {
            place = mark;
            break;
        }
        if (mark_end_ms(*mark) < mark_end_ms(*place))
            place = mark;
    }
    if (mark_is_for(*place, hash))
        end_ms = MAX(end_ms, mark_end_ms(*place));
    else
        bucket->dropped_end_ms = MAX(bucket->dropped_end_ms, mark_end_ms(*place));
    *place = (hash & ~(uint64_t)TIME_NEVER) | (uint64_t)end_ms;
    windows->last_end_ms = MAX(windows->last_end_ms, end_ms);
}

int64_t windows_end_ms(const struct windows *windows, uint64_t hash, int64_t now_ms)
{
    if (windows->last_end_ms <= now_ms)
        return 0;
    const struct window_bucket *bucket = &windows->buckets[(uint32_t)hash % windows->count];
    int64_t end_ms = bucket->dropped_end_ms;
    for (size_t i = 0; i < COUNT_OF(bucket->marks); i++) {
        if (mark_is_for(bucket->marks[i], hash))
            end_ms = MAX(end_ms, mark_end_ms(bucket->marks[i]));
    }
    return end_ms;
}
