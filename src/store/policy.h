/* Decides where a new entry goes and which entry leaves. For the writer only. */
#pragma once

#include "store/state.h"

void policy_init(struct policy *policy);

/* The queue for a key of normal rank that has no entry. */
enum queue_name policy_admit(struct store *store, uint64_t hash);

/*
 * Evicts or moves one entry, to make room for `weight` more in `queue`. Moves are paid from
 * `credit_bytes`; once that is spent, hits save no entry. Returns false if nothing could be done.
 */
bool policy_evict(struct store *store, enum queue_name queue, size_t weight, int64_t *credit_bytes);

/* Whether minor entries would pass their share with `weight` more. */
bool policy_minor_is_full(const struct store *store, size_t weight);
