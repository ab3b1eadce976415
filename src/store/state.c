#include "store/state.h"

static uint64_t hash_of(const struct store *store, const struct store_entry *entry)
{
    return store_hash(store, entry_key(entry));
}

void state_prefetch(const struct store *store, struct segment *segment)
{
    size_t offset = segment->start;
    for (const struct store_entry *entry; (entry = segment_next(segment, &offset));)
        store_prefetch_slot(store, hash_of(store, entry));
}

void state_drop(struct store *store, struct store_entry *entry, struct store_entry *successor)
{
    if (successor)
        index_replace(&store->keys, hash_of(store, entry), entry, successor);
    else
        index_remove(&store->keys, hash_of(store, entry), entry);
    if (entry->grouped)
        group_leave(&store->groups, entry);
    queue_remove(&store->queues, entry);
    if (entry->value_size == ENTRY_APART)
        pool_retire(entry_apart(entry).block);
    store->usage.entries--;
}

bool state_expire(struct store *store, struct store_entry *entry)
{
    if (state_discard_ms(store, entry) > store->now_ms)
        return false;
    state_drop(store, entry, NULL);
    store->usage.expirations++;
    return true;
}

struct store_entry *state_move(struct store *store, struct store_entry *entry,
                               enum queue_name queue)
{
    size_t size = entry_size(entry);
    struct store_entry *copy = queue_reserve(&store->queues, queue, size);
    if (!copy)
        return NULL;
    /* Field by field, because readers may be writing `visited`. */
    *copy = (struct store_entry){.key_size = entry->key_size,
                                 .value_size = entry->value_size,
                                 .tick = entry->tick,
                                 .grouped = entry->grouped,
                                 .visited = entry_is_visited(entry)};
    size_t header = offsetof(struct store_entry, stamp);
    memcpy((char *)copy + header, (char *)entry + header, size - header);
    queue_commit(&store->queues, copy, state_discard_ms(store, copy));
    index_replace(&store->keys, hash_of(store, entry), entry, copy);
    if (entry->grouped)
        group_replace(&store->groups, entry, copy);
    queue_remove(&store->queues, entry);
    return copy;
}
