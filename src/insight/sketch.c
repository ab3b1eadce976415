#include "insight/sketch.h"

#include "base/blob.h"
#include "base/hash.h"
#include "base/random.h"

#include <stdlib.h>

enum {
    SETS = 256,
    WAYS = 8,
};

struct set {
    uint64_t hashes[WAYS], counts[WAYS];
    struct blob *keys[WAYS];
    uint32_t slices[WAYS][SKETCH_SLICES];
};

struct sketch {
    bool (*admits)(void *context, struct text key);
    void *context;
    uint64_t seed;
    struct random random;
    size_t slice;
    uint64_t totals[SKETCH_SLICES];
    struct set sets[SETS];
};

struct sketch *sketch_create(uint64_t seed, bool (*admits)(void *context, struct text key),
                             void *context)
{
    struct sketch *sketch = calloc(1, sizeof *sketch);
    if (sketch) {
        sketch->admits = admits;
        sketch->context = context;
        sketch->seed = seed;
    }
    return sketch;
}

void sketch_destroy(struct sketch *sketch)
{
    for (size_t i = 0; sketch && i < (size_t)SETS * WAYS; i++)
        blob_release(sketch->sets[i / WAYS].keys[i % WAYS]);
    free(sketch);
}

/* Returns the way that the key has won, or WAYS. */
static size_t compete(struct sketch *sketch, struct set *set, struct text key, uint32_t weight)
{
    size_t way = 0;
    for (size_t i = 1; i < WAYS; i++)
        way = set->counts[i] < set->counts[way] ? i : way;
    uint64_t count = set->counts[way];
    if (random_below(&sketch->random, (int64_t)(4 * count + weight)) >= weight ||
        !sketch->admits(sketch->context, key))
        return WAYS;
    struct blob *copy = blob_copy(key);
    if (!copy)
        return WAYS;
    blob_release(set->keys[way]);
    set->keys[way] = copy;
    set->counts[way] = 0;
    memset(set->slices[way], 0, sizeof set->slices[way]);
    return way;
}

void sketch_add(struct sketch *sketch, struct text key, uint32_t weight)
{
    uint64_t hash = hash_text(key, sketch->seed);
    struct set *set = &sketch->sets[hash % SETS];
    sketch->totals[sketch->slice] += weight;
    size_t way = 0;
    while (way < WAYS && set->hashes[way] != hash)
        way++;
    if (way == WAYS && (way = compete(sketch, set, key, weight)) == WAYS)
        return;
    uint32_t *slice = &set->slices[way][sketch->slice];
    weight = MIN(weight, UINT32_MAX - *slice);
    set->hashes[way] = hash;
    set->counts[way] += weight;
    *slice += weight;
}

void sketch_advance(struct sketch *sketch)
{
    size_t slice = sketch->slice = (sketch->slice + 1) % SKETCH_SLICES;
    sketch->totals[slice] = 0;
    for (struct set *set = sketch->sets; set < sketch->sets + SETS; set++) {
        for (size_t way = 0; way < WAYS; way++) {
            set->counts[way] -= set->slices[way][slice];
            set->slices[way][slice] = 0;
        }
    }
}

uint64_t sketch_total(const struct sketch *sketch)
{
    uint64_t total = 0;
    for (size_t i = 0; i < SKETCH_SLICES; i++)
        total += sketch->totals[i];
    return total;
}

size_t sketch_top(const struct sketch *sketch, struct sketch_item *items, size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < (size_t)SETS * WAYS; i++) {
        const struct set *set = &sketch->sets[i / WAYS];
        struct sketch_item item = {blob_text(set->keys[i % WAYS]), set->counts[i % WAYS]};
        size_t place = count;
        while (place > 0 && items[place - 1].count < item.count)
            place--;
        if (item.count == 0 || place == most || !sketch->admits(sketch->context, item.key))
            continue;
        count = MIN(count + 1, most);
        memmove(items + place + 1, items + place, (count - 1 - place) * sizeof *items);
        items[place] = item;
    }
    return count;
}
