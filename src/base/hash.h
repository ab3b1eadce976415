/* The one hash function (XXH3). Seed it at random wherever users choose the input. */
#pragma once

#include "base/text.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint64_t hash_text(struct text text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text.data, text.size, seed);
}
