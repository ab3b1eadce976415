/*
 * Gets memory back without evicting, a segment at a time: by discarding useless entries, and by
 * moving live ones out from between holes. For the writer only.
 */
#pragma once

#include "store/state.h"

/* Discards from one segment that is due, or not yet reconsidered. Returns false if none is. */
bool sweep_expire(struct store *store);

/*
 * Releases one segment that has nothing live, or else, if holes take more than `tolerated_bytes`,
 * the hollowest. Returns whether it did.
 */
bool sweep_compact(struct store *store, size_t tolerated_bytes);
