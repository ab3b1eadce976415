/*
 * Finds entries by hash. A directory maps a hash's top bits to a table of fixed size; tables split
 * and merge one at a time, so no write takes long (extendible hashing). Within a table a pointer
 * never moves, and a table is replaced whole, so a reader never misses an entry that is present.
 *
 * index_home and index_find are for any thread inside an epoch; the rest is for the writer.
 */
#pragma once

#include "store/entry.h"

enum {
    INDEX_TABLE_BYTES = 16 << 10,
    INDEX_BUCKETS = 251, /* a prime, so that every stride visits them all */
    INDEX_SLOTS = 7,
    INDEX_PASSED_SHIFT = 8 * INDEX_SLOTS,
};

/* One cache line. */
struct bucket {
    /* A byte of hash for each slot; then the number of entries that found this bucket full. */
    _Alignas(64) _Atomic uint64_t tags;
    struct store_entry *_Atomic slots[INDEX_SLOTS];
};

struct table {
    struct block block;
    unsigned depth, count; /* its entries share their top `depth` bits */
    struct bucket buckets[INDEX_BUCKETS];
};

struct directory {
    struct block block;
    unsigned depth;
    struct table *_Atomic tables[];
};

struct index {
    struct directory *_Atomic directory;
    struct pool *pool;
    uint64_t seed;
    uint64_t (*hash)(const struct store_entry *entry, uint64_t seed);
};

/* The caller has set all but the directory. The pool frees an index. */
bool index_init(struct index *index);

bool index_add(struct index *index, uint64_t hash, struct store_entry *entry);
void index_replace(struct index *index, uint64_t hash, const struct store_entry *old,
                   struct store_entry *entry);
void index_remove(struct index *index, uint64_t hash, const struct store_entry *entry);

static inline size_t index_prefix(uint64_t hash, unsigned depth)
{
    return (hash >> 32) << depth >> 32;
}

static inline struct table *index_table(const struct index *index, uint64_t hash)
{
    struct directory *directory = atomic_load_explicit(&index->directory, memory_order_acquire);
    return atomic_load_explicit(&directory->tables[index_prefix(hash, directory->depth)],
                                memory_order_acquire);
}

static inline size_t index_home(uint64_t hash)
{
    return (uint32_t)hash * (uint64_t)INDEX_BUCKETS >> 32;
}

static inline size_t index_next(size_t at, uint64_t hash)
{
    at += 1 + hash % 128;
    return at < INDEX_BUCKETS ? at : at - INDEX_BUCKETS;
}

/* Sets the top bit of each slot's byte that equals the hash's, and now and then of another. */
static inline uint64_t index_candidates(uint64_t tags, uint64_t hash)
{
    const uint64_t ones = UINT64_C(0x0001010101010101);
    uint64_t difference = tags ^ (uint8_t)hash * ones;
    return (difference - ones) & ~difference & ones << 7;
}

static inline struct store_entry *index_candidate(const struct bucket *bucket, uint64_t candidates)
{
    return atomic_load_explicit(&bucket->slots[(unsigned)__builtin_ctzll(candidates) / 8],
                                memory_order_acquire);
}

/* Inlined, so that `matches` is too. */
static ALWAYS_INLINE struct store_entry *
index_find(const struct index *index, uint64_t hash,
           bool (*matches)(const struct store_entry *entry, const void *wanted), const void *wanted)
{
    const struct table *table = index_table(index, hash);
    size_t at = index_home(hash);
    for (int probes = 0; probes < INDEX_BUCKETS; probes++, at = index_next(at, hash)) {
        const struct bucket *bucket = &table->buckets[at];
        uint64_t tags = atomic_load_explicit(&bucket->tags, memory_order_acquire);
        for (uint64_t left = index_candidates(tags, hash); left; left &= left - 1) {
            struct store_entry *entry = index_candidate(bucket, left);
            if (__builtin_expect(entry && matches(entry, wanted), true))
                return entry;
        }
        if (tags >> INDEX_PASSED_SHIFT == 0)
            break;
    }
    return NULL;
}
