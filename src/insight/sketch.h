/*
 * The keys that came up most in about the last minute, in bounded memory. For one thread.
 *
 * A key competes for one of a few places, and displaces the weakest with a chance that falls as
 * that one's count rises. It is counted only while it has a place, so no count is too high, and a
 * key that matters soon keeps its place.
 */
#pragma once

#include "base/text.h"

enum {
    SKETCH_SLICES = 7,
    SKETCH_SLICE_MS = 10000,
};

struct sketch;

/* A key that `admits` refuses is not kept. NULL for lack of memory. */
struct sketch *sketch_create(uint64_t seed, bool (*admits)(void *context, struct text key),
                             void *context);
void sketch_destroy(struct sketch *sketch);

void sketch_add(struct sketch *sketch, struct text key, uint32_t weight);

/* Call every SKETCH_SLICE_MS: it forgets the oldest slice. */
void sketch_advance(struct sketch *sketch);

/* The sum of all weights, of keys with a place or not. */
uint64_t sketch_total(const struct sketch *sketch);

struct sketch_item {
    struct text key; /* until the sketch next changes */
    uint64_t count;
};

/* The highest first, of those that `admits` still takes. Returns how many there are. */
size_t sketch_top(const struct sketch *sketch, struct sketch_item *items, size_t most);
