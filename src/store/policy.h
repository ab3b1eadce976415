/* Decides where a new entry goes and which entry leaves. For the writer only. */
#pragma once

#include "store/state.h"

/* The queue for a key of normal rank that has no entry. */
enum queue_name policy_admit(struct store *store, uint64_t hash);

/* Whether minor entries would pass their share with `weight` more. */
bool policy_minor_is_full(const struct store *store, size_t weight);

/* The queue that must give way for `weight` more in `queue`. */
enum queue_name policy_choose(const struct store *store, enum queue_name queue, size_t weight);

/*
 * Evicts or moves a queue's oldest entry. Moves are paid from `credit_bytes`; once that is spent, a
 * visit saves no entry. Returns false if nothing could be done.
 */
bool policy_evict(struct store *store, enum queue_name from, int64_t *credit_bytes);
