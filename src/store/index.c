/* Changes to the index. For the writer only. */
#include "store/index.h"

#include <assert.h>

enum {
    SPLIT_COUNT = INDEX_BUCKETS * INDEX_SLOTS * 3 / 4,
    MERGE_COUNT = SPLIT_COUNT * 2 / 3, /* of two tables together */
    MAX_DEPTH = 24,
    PREFETCH_BUCKETS = 4,
};

static_assert(sizeof(struct table) <= INDEX_TABLE_BYTES, "a table fits its block");

/* A count that reaches its limit stays there, which only makes some searches longer. */
static void count_passing(struct bucket *bucket, int change)
{
    uint64_t tags = bucket->tags;
    if (tags >> INDEX_PASSED_SHIFT != UINT8_MAX)
        atomic_store_explicit(&bucket->tags, tags + ((uint64_t)change << INDEX_PASSED_SHIFT),
                              memory_order_release);
}

/* The first slot on the hash's path that holds `entry`. Counts `change` in the buckets before. */
static struct bucket *walk(struct table *table, uint64_t hash, const struct store_entry *entry,
                           int change, unsigned *slot)
{
    for (size_t at = index_home(hash);; at = index_next(at, hash)) {
        struct bucket *bucket = &table->buckets[at];
        for (*slot = 0; *slot < INDEX_SLOTS; ++*slot) {
            if (bucket->slots[*slot] == entry)
                return bucket;
        }
        if (change)
            count_passing(bucket, change);
    }
}

static void table_add(struct table *table, uint64_t hash, struct store_entry *entry)
{
    unsigned slot;
    struct bucket *bucket = walk(table, hash, NULL, +1, &slot);
    uint64_t others = bucket->tags & ~(UINT64_C(0xFF) << 8 * slot);
    atomic_store_explicit(&bucket->slots[slot], entry, memory_order_release);
    atomic_store_explicit(&bucket->tags, others | (hash & 0xFF) << 8 * slot, memory_order_release);
    table->count++;
}

static struct table *table_create(struct index *index, unsigned depth)
{
    struct table *table = pool_take(index->pool, BLOCK_DENSE, INDEX_TABLE_BYTES);
    if (table) {
        table->depth = depth;
        table->count = 0;
        memset(table->buckets, 0, sizeof table->buckets);
    }
    return table;
}

/* Adds each entry of `from` to one of `to`, by the last bit of its prefix there. */
static void table_copy(struct index *index, const struct table *from, struct table *to[2])
{
    for (size_t at = 0; at < INDEX_BUCKETS; at++) {
        const struct bucket *ahead = &from->buckets[(at + PREFETCH_BUCKETS) % INDEX_BUCKETS];
        for (unsigned slot = 0; slot < INDEX_SLOTS; slot++) {
            struct store_entry *entry = from->buckets[at].slots[slot];
            __builtin_prefetch(ahead->slots[slot]);
            if (entry) {
                uint64_t hash = index->hash(entry, index->seed);
                table_add(to[index_prefix(hash, to[0]->depth) & 1], hash, entry);
            }
        }
    }
}

static void publish(struct index *index, struct table *table, size_t prefix)
{
    struct directory *directory = index->directory;
    unsigned spread = directory->depth - table->depth;
    for (size_t i = prefix << spread; i < (prefix + 1) << spread; i++)
        atomic_store_explicit(&directory->tables[i], table, memory_order_release);
}

static struct directory *directory_create(struct index *index, unsigned depth)
{
    struct directory *directory =
        pool_take(index->pool, BLOCK_SPARSE, sizeof *directory + (sizeof(void *) << depth));
    if (directory)
        directory->depth = depth;
    return directory;
}

static bool deepen(struct index *index)
{
    struct directory *old = index->directory;
    struct directory *directory =
        old->depth < MAX_DEPTH ? directory_create(index, old->depth + 1) : NULL;
    if (!directory)
        return false;
    for (size_t i = 0; i < (size_t)1 << directory->depth; i++)
        atomic_init(&directory->tables[i], old->tables[i / 2]);
    index->directory = directory;
    pool_retire(&old->block);
    return true;
}

static bool split(struct index *index, struct table *table, uint64_t hash)
{
    if (table->depth == index->directory->depth && !deepen(index))
        return false;
    struct table *halves[2] = {table_create(index, table->depth + 1)};
    if (!halves[0])
        return false;
    halves[1] = table_create(index, table->depth + 1);
    if (!halves[1]) {
        pool_retire(&halves[0]->block);
        return false;
    }
    table_copy(index, table, halves);
    for (size_t half = 0; half < 2; half++)
        publish(index, halves[half], 2 * index_prefix(hash, table->depth) + half);
    pool_retire(&table->block);
    return true;
}

static bool merge(struct index *index, struct table *table, uint64_t hash)
{
    if (table->depth == 0 || table->count > MERGE_COUNT / 2)
        return false;
    struct table *sibling = index_table(index, hash ^ UINT64_C(1) << (64 - table->depth));
    if (sibling->depth != table->depth || table->count + sibling->count > MERGE_COUNT)
        return false;
    struct table *whole = table_create(index, table->depth - 1);
    if (!whole)
        return false;
    table_copy(index, table, (struct table *[]){whole, whole});
    table_copy(index, sibling, (struct table *[]){whole, whole});
    publish(index, whole, index_prefix(hash, whole->depth));
    pool_retire(&table->block);
    pool_retire(&sibling->block);
    return true;
}

bool index_init(struct index *index)
{
    index->directory = directory_create(index, 0);
    struct table *table = index->directory ? table_create(index, 0) : NULL;
    if (table)
        publish(index, table, 0);
    return table != NULL;
}

bool index_add(struct index *index, uint64_t hash, struct store_entry *entry)
{
    struct table *table = index_table(index, hash);
    if (table->count >= SPLIT_COUNT && !split(index, table, hash))
        return false;
    table_add(index_table(index, hash), hash, entry);
    return true;
}

void index_replace(struct index *index, uint64_t hash, const struct store_entry *old,
                   struct store_entry *entry)
{
    unsigned slot;
    struct bucket *bucket = walk(index_table(index, hash), hash, old, 0, &slot);
    atomic_store_explicit(&bucket->slots[slot], entry, memory_order_release);
}

void index_remove(struct index *index, uint64_t hash, const struct store_entry *entry)
{
    unsigned slot;
    struct table *table = index_table(index, hash);
    struct bucket *bucket = walk(table, hash, entry, -1, &slot);
    bucket->slots[slot] = NULL; /* a full barrier: no read begun after a removal finds the entry */
    table->count--;
    while (merge(index, table, hash))
        table = index_table(index, hash);
}
