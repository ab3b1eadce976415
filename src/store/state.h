/*
 * The store's parts, and the steps that keep them in agreement: a live entry is in one queue, in
 * the index of keys, and in its group if it has one. Private to this folder; for the writer only.
 */
#pragma once

#include "store/ghost.h"
#include "store/group.h"
#include "store/queue.h"

struct policy {
    struct ghost ghost;
    double small_share; /* of the weight of the small and main queues */
    uint16_t tick;      /* a clock that new entries drive; it wraps */
    size_t progress;    /* towards the next tick */
};

struct store {
    struct index keys; /* all that readers use; the pool's alignment keeps writes off its line */
    struct pool pool;
    struct store_options options;
    size_t limit_bytes; /* the budget, less room for moves and for blocks that readers hold */
    size_t lent_bytes;
    struct index groups;
    struct queues queues;
    struct policy policy;
    struct store_usage usage;
    int64_t now_ms; /* as last told */
};

static inline int64_t state_discard_ms(const struct store *store, const struct store_entry *entry)
{
    return store->options.discard_ms(store->options.context, entry->stamp);
}

static inline bool state_is_at_max_entries(const struct store *store)
{
    return store->options.max_entries && store->usage.entries >= store->options.max_entries;
}

/* Fetches the index's buckets for a segment's entries together, before they are changed in turn. */
void state_prefetch(const struct store *store, struct segment *segment);

/* Takes an entry out of everything. `successor`, if any, takes its place in the index of keys. */
void state_drop(struct store *store, struct store_entry *entry, struct store_entry *successor);

/* Drops an entry if it is useless by now. */
bool state_expire(struct store *store, struct store_entry *entry);

/* Copies an entry to the new end of a queue. Returns the copy, or NULL with nothing changed. */
struct store_entry *state_move(struct store *store, struct store_entry *entry,
                               enum queue_name queue);
