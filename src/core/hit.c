#include "core/hit.h"

#include "core/memory.h"

void hit_begin(struct hit_reader *reader)
{
    store_read_begin(reader->reader);
    /* Read before any entry, so that a confirmation never vouches for what it has just removed. */
    reader->confirmed_ms =
        atomic_load_explicit(&reader->memory->confirmed_ms, memory_order_acquire);
}

void hit_end(struct hit_reader *reader)
{
    store_read_end(reader->reader);
}

uint64_t hit_hash(const struct hit_reader *reader, struct text key)
{
    return store_hash(reader->store, key);
}

void hit_prefetch(const struct hit_reader *reader, const struct text *keys, size_t count,
                  uint64_t *hashes)
{
    for (size_t i = 0; i < count; i++) {
        hashes[i] = store_hash(reader->store, keys[i]);
        store_prefetch_slot(reader->store, hashes[i]);
    }
    for (size_t i = 0; i < count; i++)
        store_prefetch_entry(reader->store, hashes[i]);
}

bool hit_find(struct hit_reader *reader, struct text key, uint64_t hash, int64_t now_ms,
              struct answer *answer)
{
    const struct store_entry *entry = store_find(reader->store, key, hash);
    if (!entry)
        return false;
    const struct stamp *stamp = store_stamp(entry);
    const struct gate *gate = &reader->memory->gates[stamp->slot];
    if (now_ms >= (int64_t)stamp->refresh_ms || !stamp_is_current(stamp, gate) ||
        !stamp_is_trusted(stamp, gate, reader->confirmed_ms, now_ms))
        return false;

    _Atomic uint64_t *hits = &reader->hits[stamp->slot];
    atomic_store_explicit(hits, atomic_load_explicit(hits, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    store_touch(entry);
    *answer = stamp_answer(stamp, store_value(entry), SOURCE_MEMORY, now_ms);
    return true;
}
