/*
 * Pinned keys: loaded without waiting for a reader, never evicted, and reloaded in the background
 * when their refresh falls due or they are invalidated.
 *
 * With `pin: hot`, hits warm a table of counters (struct heat). A key whose counter reaches the
 * level comes to the core once in each period, and is pinned until it has stayed cool for a while.
 */
#pragma once

#include "base/map.h"
#include "core/memory.h"

struct pins {
    struct map by_folded;
    struct timer period;
};

struct cache_pins {
    struct list all;
    size_t hot_count;
};

bool pins_init(struct pins *pins);
void pins_free(struct pins *pins);

/* Pins the keys that the cache's configuration names, and lets go of the others that it did. */
void pins_configure(struct cache *cache);
void pins_drop(struct cache *cache);

/* A read has come to the core: its key may have become hot. */
void pin_consider(struct cache *cache, const struct name *name);

/* The key's entry is about to be replaced. Returns whether the key is pinned. */
bool pin_note_entry(struct cache *cache, const struct name *name, const struct stamp *stamp);

void pins_invalidate_key(struct core *core, uint64_t folded_hash);
void pins_invalidate_cache(struct cache *cache);
