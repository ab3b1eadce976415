/*
 * An entry as it lies in a segment: header, key, value, and for a member of a group its links.
 *
 * Readers use the sizes, the stamp, the key and the value, which never change, and `visited`. The
 * rest is the writer's.
 */
#pragma once

#include "store/pool.h"
#include "store/store.h"

/* As value_size: in the value's place is a struct apart. */
enum {
    ENTRY_APART = UINT16_MAX
};

struct store_entry {
    uint16_t key_size, value_size;
    uint16_t tick; /* of the eviction policy's clock, when `visited` was last cleared */
    bool live : 1, grouped : 1;
    _Atomic bool visited;
    char stamp[STORE_STAMP_SIZE];
    char key[];
};

/* A value that is too large for a segment. It follows the header of a block of its own. */
struct apart {
    struct block *block;
    size_t size;
};

struct __attribute__((packed)) membership {
    uint64_t group;
    struct store_entry *previous, *next;
};

static inline struct text entry_key(const struct store_entry *entry)
{
    return (struct text){entry->key, entry->key_size};
}

static inline struct apart entry_apart(const struct store_entry *entry)
{
    struct apart apart;
    memcpy(&apart, entry->key + entry->key_size, sizeof apart);
    return apart;
}

/* The bytes that an entry with this header takes in a segment. */
static inline size_t entry_size(const struct store_entry *entry)
{
    size_t size = sizeof *entry + entry->key_size;
    size += entry->value_size == ENTRY_APART ? sizeof(struct apart) : entry->value_size;
    size += entry->grouped ? sizeof(struct membership) : 0;
    return roundup(size, _Alignof(struct store_entry));
}

/* The same, with the block of a value that is kept apart. */
static inline size_t entry_weight(const struct store_entry *entry)
{
    return entry_size(entry) +
           (entry->value_size == ENTRY_APART ? entry_apart(entry).block->size : 0);
}

static inline struct membership *entry_membership(const struct store_entry *entry)
{
    return (struct membership *)((char *)entry + entry_size(entry)) - 1;
}

static inline bool entry_is_visited(const struct store_entry *entry)
{
    return atomic_load_explicit(&entry->visited, memory_order_relaxed);
}

/* A hit that races with this may be lost, which the policy can bear. */
static inline void entry_set_visited(struct store_entry *entry, bool visited)
{
    atomic_store_explicit(&entry->visited, visited, memory_order_relaxed);
}
