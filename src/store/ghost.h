/*
 * Remembers when recently evicted keys were last seen, in four bytes each. It may forget a key or
 * mistake one for another, which costs only hits. All zeros is an empty ghost. For the writer only.
 */
#pragma once

#include "store/pool.h"

struct ghost {
    struct ghost_table *table;
    size_t sets;
};

/* The memory that the ghost has yet to take for a store of so many entries. */
size_t ghost_owed_bytes(const struct ghost *ghost, size_t entries);

/* Starts again, empty, if its size is far from what suits so many entries. */
void ghost_fit(struct ghost *ghost, struct pool *pool, size_t entries);

/* Drops the ghost if it is far too large for so many entries. */
void ghost_trim(struct ghost *ghost, size_t entries);

void ghost_add(struct ghost *ghost, uint64_t hash, uint16_t seen_tick, uint16_t now_tick);

/* Finds a key and forgets it. */
bool ghost_take(struct ghost *ghost, uint64_t hash, uint16_t *seen_tick);
