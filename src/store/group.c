#include "store/group.h"

#include "base/random.h"

static uint64_t hash_member(const struct store_entry *entry, uint64_t seed)
{
    return random_mix(entry_membership(entry)->group ^ seed);
}

static bool is_member(const struct store_entry *entry, const void *group)
{
    return entry_membership(entry)->group == *(const uint64_t *)group;
}

bool group_init(struct index *groups, struct pool *pool, uint64_t seed)
{
    *groups = (struct index){.pool = pool, .seed = seed, .hash = hash_member};
    return index_init(groups);
}

struct store_entry *group_first(const struct index *groups, uint64_t group)
{
    return index_find(groups, random_mix(group ^ groups->seed), is_member, &group);
}

/* Makes the neighbours of `old` point at `forward` and `backward` instead. */
static void bypass(struct index *groups, const struct store_entry *old, struct store_entry *forward,
                   struct store_entry *backward)
{
    const struct membership *links = entry_membership(old);
    if (links->next)
        entry_membership(links->next)->previous = backward;
    if (links->previous)
        entry_membership(links->previous)->next = forward;
    else if (forward)
        index_replace(groups, hash_member(old, groups->seed), old, forward);
    else
        index_remove(groups, hash_member(old, groups->seed), old);
}

bool group_join(struct index *groups, struct store_entry *entry, uint64_t group)
{
    struct store_entry *first = group_first(groups, group);
    *entry_membership(entry) = (struct membership){.group = group, .next = first};
    uint64_t hash = hash_member(entry, groups->seed);
    if (!first)
        return index_add(groups, hash, entry);
    entry_membership(first)->previous = entry;
    index_replace(groups, hash, first, entry);
    return true;
}

void group_leave(struct index *groups, const struct store_entry *entry)
{
    bypass(groups, entry, entry_membership(entry)->next, entry_membership(entry)->previous);
}

void group_replace(struct index *groups, const struct store_entry *old, struct store_entry *copy)
{
    bypass(groups, old, copy, copy);
}
