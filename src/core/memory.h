/* The memory tier as the core uses it: the store, the gates and the readers. */
#pragma once

#include "base/buffer.h"
#include "base/metric.h"
#include "base/random.h"
#include "base/timer.h"
#include "config/config.h"
#include "core/copy.h"
#include "core/stamp.h"
#include "core/symptom.h"

struct cache;
struct core;

/* One hit in 16 raises its key's counter, up to the level (pin.h). */
struct heat {
    _Atomic uint16_t level;
    _Alignas(64) _Atomic uint16_t counters[16384];
};

static inline _Atomic uint16_t *heat_counter(struct heat *heat, uint64_t hash)
{
    return &heat->counters[hash % COUNT_OF(heat->counters)];
}

struct memory {
    /* Readers look at these, so they stay apart from what the writer changes all the time. */
    _Alignas(64) struct store *store;
    _Atomic int64_t confirmed_ms; /* the node has heard every invalidation up to this moment */
    _Atomic int64_t all_fed_ms;   /* the earliest of the gates' fed_ms */
    _Atomic unsigned deniers;     /* how many gates have one */
    _Atomic(const struct catalog *) catalog;
    struct gate gates[CONFIG_MAX_CACHES];
    struct heat heat;
    struct copies copies;
    struct symptoms symptoms;

    _Alignas(64) uint32_t last_epoch;
    struct list readers;
    struct timer maintenance;
};

enum tally {
    TALLY_HITS,
    TALLY_DENIALS,
    TALLY_ABSENT_KEYS,
    TALLY_COUNT
};

struct hit_reader {
    struct memory *memory;
    struct store *store;
    struct store_reader *reader;
    int64_t confirmed_ms, all_confirmed_ms; /* the log alone, and with every feed */
    struct list link;
    struct buffer folded;
    struct random random;
    _Atomic uint64_t tallies[CONFIG_MAX_CACHES][TALLY_COUNT]; /* by slot */
};

/* A key in both its forms, each with its hash. Most keys are their own folded form. */
struct name {
    struct text key, folded;
    uint64_t hash, folded_hash;
};

static inline bool name_has_two_forms(const struct name *name)
{
    return name->key.data != name->folded.data;
}

/* The room that a copy needs. */
static inline size_t name_size(const struct name *name)
{
    return name->key.size + 1 + (name_has_two_forms(name) ? name->folded.size : 0);
}

/* A NUL follows the copy's key. */
static inline struct name name_copy(const struct name *name, char *bytes)
{
    struct name copy = *name;
    char *end = mempcpy(bytes, name->key.data, name->key.size);
    *end++ = '\0';
    copy.key.data = bytes;
    copy.folded.data =
        name_has_two_forms(name) ? memcpy(end, name->folded.data, name->folded.size) : bytes;
    return copy;
}

bool memory_init(struct core *core, size_t budget_bytes);
void memory_free(struct core *core);

/* Call it after a write to the store. */
void memory_maintain_soon(struct core *core);

static inline uint64_t memory_group_of(uint64_t folded_hash)
{
    return folded_hash | 1;
}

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

/* Whether the node is known to hear of every insert. */
bool memory_is_confirmed(const struct cache *cache);

void memory_measure_feed(const struct cache *cache, struct cache_metrics *metrics);

/* What the hit path needs to answer from a cache's filter. */
void memory_set_types(struct cache *cache);
void memory_set_denier(struct cache *cache, const struct bloom *bloom);

/* The count of the cache's own metric and of every reader together. */
uint64_t memory_tally(struct cache *cache, enum tally tally);
