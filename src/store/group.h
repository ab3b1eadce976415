/*
 * Groups of entries. The members of one are linked through their memberships, and an index of its
 * own finds the first. Each call takes constant time, however large the group. For the writer only.
 */
#pragma once

#include "store/index.h"

bool group_init(struct index *groups, struct pool *pool, uint64_t seed);

struct store_entry *group_first(const struct index *groups, uint64_t group);

bool group_join(struct index *groups, struct store_entry *entry, uint64_t group);
void group_leave(struct index *groups, const struct store_entry *entry);

/* Puts `copy`, which has the membership of `old`, in its place. */
void group_replace(struct index *groups, const struct store_entry *old, struct store_entry *copy);
