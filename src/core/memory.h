/* The memory tier as the core uses it: the store, the gates and the readers. */
#pragma once

#include "base/buffer.h"
#include "base/timer.h"
#include "config/config.h"
#include "core/stamp.h"

struct cache;
struct core;

struct memory {
    /* Readers look at these, so they stay apart from what the writer changes all the time. */
    _Alignas(64) struct store *store;
    _Atomic int64_t confirmed_ms; /* the node has heard every invalidation up to this moment */
    _Atomic unsigned deniers;     /* how many gates have one */
    _Atomic(const struct catalog *) catalog;
    struct gate gates[CONFIG_MAX_CACHES];

    _Alignas(64) uint32_t last_epoch;
    struct list readers;
    struct timer maintenance;
};

enum tally {
    TALLY_HITS,
    TALLY_DENIALS,
    TALLY_COUNT
};

struct hit_reader {
    const struct memory *memory;
    struct store *store;
    struct store_reader *reader;
    int64_t confirmed_ms;
    struct list link;
    struct buffer folded;
    _Atomic uint64_t tallies[CONFIG_MAX_CACHES][TALLY_COUNT]; /* by slot */
};

/* A key in both its forms, each with its hash. Most keys are their own folded form. */
struct name {
    struct text key, folded;
    uint64_t hash, folded_hash;
};

bool memory_init(struct core *core, size_t budget_bytes);
void memory_free(struct core *core);

/* Gives a cache its gate, with no entries behind it. */
void memory_open_gate(struct cache *cache);
void memory_configure_gate(struct cache *cache);

struct gate *memory_gate(const struct cache *cache);

/* The stamp of a value of this cache. Its life is cut to what the cache allows. */
struct stamp memory_stamp(const struct cache *cache, bool absent, int64_t loaded_ms,
                          int64_t life_ms, bool provisional);

/* Whether a value is within its life and trusted. */
bool memory_may_serve(const struct cache *cache, const struct stamp *stamp);

/* Whether a value may stand in while the origin fails. */
bool memory_may_serve_stale(const struct cache *cache, const struct stamp *stamp);

/* Puts off a value's next refresh, so that hits stay lock-free while one is tried. */
void memory_postpone_refresh(const struct cache *cache, struct stamp *stamp);

/* The key's entry, unless it was cleared. It is valid until the next write. */
const struct store_entry *memory_find(const struct cache *cache, const struct name *name);

/* Replaces the key's entry; if the value is of no use, with nothing. */
void memory_put(struct cache *cache, const struct name *name, struct stamp stamp,
                struct text value);

/* Removes every spelling of a folded key. */
void memory_remove(struct core *core, struct text folded, uint64_t hash);

void memory_clear(struct cache *cache);

/* Whether a value says that there is no row. */
bool memory_is_empty(const struct cache *cache, bool absent, struct text value);

bool memory_is_confirmed(const struct cache *cache);

/* What the hit path needs to answer from a cache's filter. */
void memory_set_types(struct cache *cache);
void memory_set_denier(struct cache *cache, const struct bloom *bloom);

/* The count of the cache's own metric and of every reader together. */
uint64_t memory_tally(struct cache *cache, enum tally tally);
