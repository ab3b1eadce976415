#include "core/hit.h"

#include "core/node.h"

void hit_begin(struct hit_reader *reader)
{
    store_read_begin(reader->reader);
    /* Read before any entry, so that a confirmation never vouches for what it has just removed. */
    reader->confirmed_ms =
        atomic_load_explicit(&reader->memory->confirmed_ms, memory_order_acquire);
    int64_t fed_ms = atomic_load_explicit(&reader->memory->all_fed_ms, memory_order_acquire);
    reader->all_confirmed_ms = MIN(reader->confirmed_ms, fed_ms);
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

static void count(struct hit_reader *reader, size_t slot, enum tally which)
{
    _Atomic uint64_t *tally = &reader->tallies[slot][which];
    atomic_store_explicit(tally, atomic_load_explicit(tally, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* The gate whose filter answers nil during a flood, or NULL. It is kept out of the way of hits. */
__attribute__((noinline)) static const struct gate *deny(struct hit_reader *reader, struct text key,
                                                         uint64_t hash, int64_t now_ms)
{
    const struct memory *memory = reader->memory;
    const struct catalog *catalog = atomic_load_explicit(&memory->catalog, memory_order_acquire);
    struct key_params params;
    const struct cache_config *config = key_route(catalog->router, key, &params);
    if (!config || key.size > KEY_MAX_SIZE)
        return NULL;
    size_t slot = catalog->caches[config - catalog->config->caches]->slot;
    const struct gate *gate = &memory->gates[slot];
    int64_t heard_ms =
        gate_inserts_ms(gate, config->filter.mode == FILTER_TRUSTED, reader->confirmed_ms);
    const struct bloom *bloom = atomic_load_explicit(&gate->denier, memory_order_acquire);
    if (!bloom || !gate_trusts(gate, heard_ms, now_ms))
        return NULL;

    enum param_type types[CONFIG_MAX_PARAMS];
    uint64_t packed = atomic_load_explicit(&gate->types, memory_order_relaxed);
    for (size_t i = 0; i < config->param_count; i++)
        types[i] = (uint8_t)(packed >> 8 * i);
    struct error error;
    if (!key_validate(config, types, &params, &error))
        return NULL;
    struct text folded = key_fold(config, key, &params, &reader->folded);
    if (reader->folded.failed || bloom_may_have(bloom, bloom_hash(folded)))
        return NULL;
    count(reader, slot, TALLY_DENIALS);
    if (symptom_is_new_absence(&reader->memory->symptoms, hash, now_ms))
        count(reader, slot, TALLY_ABSENT_KEYS);
    return gate;
}

/* While some feed lags, an entry depends on its own. That too must be read before the entry. */
__attribute__((noinline)) static bool is_trusted_alone(const struct hit_reader *reader,
                                                       const struct store_entry *entry,
                                                       struct text key, uint64_t hash,
                                                       int64_t now_ms)
{
    const struct stamp *stamp = store_stamp(entry);
    const struct gate *gate = &reader->memory->gates[stamp->slot];
    int64_t fed_ms = atomic_load_explicit(&gate->fed_ms, memory_order_acquire);
    return stamp_is_trusted(stamp, gate, MIN(reader->confirmed_ms, fed_ms), now_ms) &&
           store_find(reader->store, key, hash) == entry && stamp_is_current(stamp, gate);
}

/* Returns whether the key has become hot, which the core is to learn. */
__attribute__((noinline)) static bool warms_up(struct hit_reader *reader, uint64_t hash)
{
    struct heat *heat = &reader->memory->heat;
    _Atomic uint16_t *counter = heat_counter(heat, hash);
    uint16_t level = atomic_load_explicit(&heat->level, memory_order_relaxed);
    uint16_t now = atomic_load_explicit(counter, memory_order_relaxed);
    if (now < level && random_next(&reader->random) % 16 == 0)
        atomic_store_explicit(counter, now + 1, memory_order_relaxed);
    return now == level;
}

/* Inlined, so that the answer stays in registers and what the caller ignores costs nothing. */
ALWAYS_INLINE bool hit_find(struct hit_reader *reader, struct text key, uint64_t hash,
                            int64_t now_ms, struct answer *answer)
{
    const struct store_entry *entry = store_find(reader->store, key, hash);
    if (!entry) {
        bool in_flood = atomic_load_explicit(&reader->memory->deniers, memory_order_relaxed) > 0;
        const struct gate *denier = in_flood ? deny(reader, key, hash, now_ms) : NULL;
        if (denier)
            *answer = gate_denial(denier);
        return denier != NULL;
    }
    const struct stamp *stamp = store_stamp(entry);
    const struct gate *gate = &reader->memory->gates[stamp->slot];
    if (now_ms >= (int64_t)stamp->refresh_ms || !stamp_is_current(stamp, gate) ||
        (!stamp_is_trusted(stamp, gate, reader->all_confirmed_ms, now_ms) &&
         !is_trusted_alone(reader, entry, key, hash, now_ms)))
        return false;

    uint8_t interests = atomic_load_explicit(&gate->interests, memory_order_relaxed);
    if (interests && (interests & INTEREST_AUDIT || warms_up(reader, hash)))
        return false;
    count(reader, stamp->slot, TALLY_HITS);
    store_touch(entry);
    *answer = stamp_answer(stamp, store_value(entry), SOURCE_MEMORY, now_ms);
    return true;
}
