/*
 * Maps what a reader reports to keys, by each cache's `watch`, and holds them until they are taken.
 * Its memory is bounded: what does not fit, or cannot be mapped, becomes a clear. No I/O; for one
 * thread.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/list.h"
#include "core/key.h"
#include "feed/reader.h"

enum {
    CHANGES_MAX_KEYS = 32768, /* for one rule */
    CHANGES_MAX_LOOKUPS = 1024,
    CHANGES_MAX_BYTES = 8 << 20,
};

/* One item of one cache's `watch`. */
struct rule {
    const struct cache_config *cache;
    const struct watch_config *watch;
    size_t table;
    size_t *cells;     /* where the columns of its `key`, then its `columns`, are in a row */
    struct rule *next; /* of the same table */

    struct list link;    /* among those that hold something */
    struct buffer items; /* folded keys, or the values that a lookup takes, each after its size */
    size_t count, last;  /* of keys or lookups; where the last begins */
    const char *why;     /* the open transaction clears the cache, for this reason */
    size_t committed_size, committed_count;
    const char *committed_why;
};

struct changes {
    struct arena arena;
    struct rule *rules; /* a cache's are together */
    size_t rule_count;
    struct watched_table *tables;
    struct rule **rules_of; /* by table */
    size_t table_count;

    struct list open, committed; /* rules; one with both kinds of change is in the first */
    bool has_committed;
    size_t bytes;
    struct buffer position; /* of the last commit */
    struct buffer key, folded;
};

/* Free it even if this fails for lack of memory. */
bool changes_init(struct changes *changes, const struct config *config,
                  const struct origin_config *origin);
void changes_free(struct changes *changes);

struct reader_sink changes_sink(struct changes *changes);

/* Visits each rule that has something committed, and then forgets that. */
void changes_take(struct changes *changes, void (*visit)(void *context, const struct rule *rule),
                  void *context);

/* Forgets everything, for a new stream. */
void changes_reset(struct changes *changes);

/* Takes the first item off a rule's. */
struct text changes_next_item(struct text *items);

/* Adds the folded key for these values to `items`. */
void changes_add_key(struct changes *changes, const struct cache_config *cache,
                     const struct key_params *params, struct buffer *items);
