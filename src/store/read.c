/* The readers' side of the store. Any thread may run it; it writes only an entry's `visited`. */
#include "base/hash.h"
#include "store/state.h"

void store_read_begin(struct store_reader *reader)
{
    pool_read_begin((ck_epoch_record_t *)reader);
}

void store_read_end(struct store_reader *reader)
{
    pool_read_end((ck_epoch_record_t *)reader);
}

void store_await_readers(struct store *store)
{
    ck_epoch_synchronize_wait(&store->pool.epoch, NULL, NULL);
    POOL_READS_HAVE_ENDED(&store->pool.epoch);
}

uint64_t store_hash(const struct store *store, struct text key)
{
    return hash_text(key, store->keys.seed);
}

static const struct bucket *home_of(const struct store *store, uint64_t hash)
{
    return &index_table(&store->keys, hash)->buckets[index_home(hash)];
}

void store_prefetch_slot(const struct store *store, uint64_t hash)
{
    __builtin_prefetch(home_of(store, hash));
}

/* Without waiting for the header to say where the value begins. */
static ALWAYS_INLINE void prefetch_value(const struct store_entry *entry)
{
    __builtin_prefetch((const char *)entry + 64);
    __builtin_prefetch((const char *)entry + 128);
}

void store_prefetch_entry(const struct store *store, uint64_t hash)
{
    const struct bucket *bucket = home_of(store, hash);
    uint64_t candidates =
        index_candidates(atomic_load_explicit(&bucket->tags, memory_order_relaxed), hash);
    const struct store_entry *entry = candidates ? index_candidate(bucket, candidates) : NULL;
    if (entry) {
        __builtin_prefetch(entry);
        prefetch_value(entry);
    }
}

static ALWAYS_INLINE bool has_key(const struct store_entry *entry, const void *key)
{
    prefetch_value(entry);
    return text_equal(entry_key(entry), *(const struct text *)key);
}

ALWAYS_INLINE const struct store_entry *store_find(const struct store *store, struct text key,
                                                   uint64_t hash)
{
    return index_find(&store->keys, hash, has_key, &key);
}

void store_touch(const struct store_entry *entry)
{
    if (!entry_is_visited(entry))
        entry_set_visited((struct store_entry *)entry, true);
}

struct text store_value(const struct store_entry *entry)
{
    if (entry->value_size != ENTRY_APART)
        return (struct text){entry->key + entry->key_size, entry->value_size};
    struct apart apart = entry_apart(entry);
    return (struct text){(const char *)(apart.block + 1), apart.size};
}

const void *store_stamp(const struct store_entry *entry)
{
    return entry->stamp;
}
