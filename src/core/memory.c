#include "core/memory.h"

#include "core/node.h"

#include <stdlib.h>

enum {
    MAINTENANCE_DELAY_MS = 100,
    REFRESH_RETRY_MIN_MS = 50,
    REFRESH_RETRY_MAX_MS = 1000,
};

struct gate *memory_gate(const struct cache *cache)
{
    return &cache->core->memory.gates[cache->slot];
}

static int64_t discard_ms(void *context, const void *bytes)
{
    const struct stamp *stamp = bytes;
    const struct memory *memory = context;
    if (stamp->is_copy)
        return stamp->epoch == memory->copies.epoch ? (int64_t)stamp->expires_ms : 0;
    const struct gate *gate = &memory->gates[stamp->slot];
    if (!stamp_is_current(stamp, gate))
        return 0;
    bool has_grace = !stamp->absent && !stamp->provisional;
    return time_add((int64_t)stamp->expires_ms, has_grace ? gate->grace_ms : 0);
}

static void maintain(struct timer *timer)
{
    struct core *core = CONTAINER_OF(timer, struct core, memory.maintenance);
    int64_t next_ms = store_maintain(core->memory.store, core->now_ms);
    timer_set(&core->timers, timer, MAX(next_ms, core->now_ms + 1));
}

void memory_maintain_soon(struct core *core)
{
    timer_advance(&core->timers, &core->memory.maintenance, core->now_ms + MAINTENANCE_DELAY_MS);
}

bool memory_init(struct core *core, size_t budget_bytes)
{
    struct memory *memory = &core->memory;
    memory->maintenance.fire = maintain;
    atomic_init(&memory->confirmed_ms, core->in_fleet ? 0 : TIME_NEVER);
    atomic_init(&memory->all_fed_ms, TIME_NEVER);
    atomic_init(&memory->copies.epoch, ++memory->last_epoch);
    list_init(&memory->readers);
    memory->store = store_create(&(struct store_options){
        .budget_bytes = budget_bytes,
        .seed = random_next(&core->random),
        .discard_ms = discard_ms,
        .context = memory,
    });
    return memory->store != NULL;
}

void memory_free(struct core *core)
{
    if (!core->memory.store)
        return;
    LIST_EACH(reader, &core->memory.readers, struct hit_reader, link)
        core_reader_close(core, reader);
    store_destroy(core->memory.store);
}

static uint64_t *own_tally(struct cache *cache, enum tally tally)
{
    uint64_t *own[] = {[TALLY_HITS] = &cache->metrics.memory_hits,
                       [TALLY_DENIALS] = &cache->metrics.filter_answers,
                       [TALLY_ABSENT_KEYS] = &cache->metrics.absent_keys};
    return own[tally];
}

void memory_configure_gate(struct cache *cache)
{
    struct gate *gate = memory_gate(cache);
    atomic_store(&gate->max_unconfirmed_ms, cache->config->max_unconfirmed_ms);
    gate->grace_ms = cache->config->stale_if_error_ms;
}

void memory_open_gate(struct cache *cache)
{
    memory_gate(cache)->has_many_rows = cache->config->rows == ROWS_MANY;
    memory_gate(cache)->fed_ms = cache->config->watch.count ? 0 : TIME_NEVER;
    memory_configure_gate(cache);
    memory_set_types(cache);
    memory_clear(cache);
    /* Readers still have their counts for the slot's last cache. */
    for (enum tally tally = 0; tally < TALLY_COUNT; tally++)
        *own_tally(cache, tally) = 0 - memory_tally(cache, tally);
}

struct stamp memory_stamp(const struct cache *cache, bool absent, int64_t loaded_ms,
                          int64_t life_ms, bool provisional)
{
    const struct cache_config *config = cache->config;
    life_ms = CLAMP(life_ms, 0, absent ? config->absent_ttl_ms : config->ttl_ms);

    int64_t fresh_ms = life_ms;
    if (!absent && !provisional && config->refresh.share == 0)
        fresh_ms = MIN(life_ms, config->refresh.age_ms);
    else if (!absent && !provisional && life_ms != TIME_NEVER)
        fresh_ms = (int64_t)((double)life_ms * MIN(config->refresh.share, 1));

    loaded_ms = MAX(loaded_ms, 0);
    return (struct stamp){
        .slot = cache->slot,
        .absent = absent,
        .is_row = !config->value && config->rows == ROWS_ONE,
        .provisional = provisional,
        .epoch = atomic_load_explicit(&memory_gate(cache)->epoch, memory_order_relaxed),
        .loaded_ms = STAMP_MOMENT(loaded_ms),
        .refresh_ms = STAMP_MOMENT(time_add(loaded_ms, fresh_ms)),
        .expires_ms = STAMP_MOMENT(time_add(loaded_ms, life_ms)),
    };
}

bool memory_may_serve(const struct cache *cache, const struct stamp *stamp)
{
    const struct core *core = cache->core;
    const struct gate *gate = memory_gate(cache);
    /* A strict read has just been confirmed at Redis, but Redis too depends on the feed. */
    int64_t log_ms = cache_is_strict(cache) ? TIME_NEVER : core->memory.confirmed_ms;
    return core->now_ms < (int64_t)stamp->expires_ms &&
           stamp_is_trusted(stamp, gate, MIN(log_ms, gate->fed_ms), core->now_ms);
}

bool memory_may_serve_stale(const struct cache *cache, const struct stamp *stamp)
{
    struct core *core = cache->core;
    return !stamp->absent && core->now_ms < discard_ms(&core->memory, stamp);
}

void memory_postpone_refresh(const struct cache *cache, struct stamp *stamp)
{
    int64_t now_ms = cache->core->now_ms, expires_ms = (int64_t)stamp->expires_ms;
    int64_t wait_ms = CLAMP((expires_ms - now_ms) / 2, REFRESH_RETRY_MIN_MS, REFRESH_RETRY_MAX_MS);
    stamp->refresh_ms = STAMP_MOMENT(MIN(now_ms + wait_ms, expires_ms));
}

const struct store_entry *memory_find(const struct cache *cache, const struct name *name)
{
    const struct store_entry *entry = store_find(cache->core->memory.store, name->key, name->hash);
    return entry && stamp_is_current(store_stamp(entry), memory_gate(cache)) ? entry : NULL;
}

void memory_put(struct cache *cache, const struct name *name, struct stamp stamp, struct text value)
{
    struct core *core = cache->core;
    if (cache_is_strict(cache))
        return;
    memory_maintain_soon(core);
    if (discard_ms(&core->memory, &stamp) <= core->now_ms) {
        store_remove(core->memory.store, name->key, name->hash);
        return;
    }
    struct store_item item = {
        .key = name->key,
        .value = value,
        .hash = name->hash,
        .group = name_has_two_forms(name) ? memory_group_of(name->folded_hash) : 0,
        .stamp = &stamp,
        .rank = memory_is_empty(cache, stamp.absent, value) ? STORE_MINOR : STORE_NORMAL,
    };
    if (stamp.fence != FENCE_KEY)
        item.group = kin_group(stamp.fence, name->folded);
    if (pin_note_entry(cache, name, &stamp))
        item.rank = STORE_PINNED;
    store_put(core->memory.store, &item, core->now_ms);
}

void memory_remove(struct core *core, struct text folded, uint64_t hash)
{
    store_remove(core->memory.store, folded, hash);
    store_remove_group(core->memory.store, memory_group_of(hash));
    memory_maintain_soon(core);
}

void memory_clear(struct cache *cache)
{
    struct core *core = cache->core;
    atomic_store(&memory_gate(cache)->epoch, ++core->memory.last_epoch);
    store_reconsider(core->memory.store);
    memory_maintain_soon(core);
}

bool memory_is_empty(const struct cache *cache, bool absent, struct text value)
{
    return absent || (cache->config->rows == ROWS_MANY && text_equal(value, TEXT("[]")));
}

bool memory_is_confirmed(const struct cache *cache)
{
    const struct gate *gate = memory_gate(cache);
    int64_t heard_ms = gate_inserts_ms(gate, cache->config->filter.mode == FILTER_TRUSTED,
                                       cache->core->memory.confirmed_ms);
    return gate_trusts(gate, heard_ms, cache->core->now_ms);
}

void memory_measure_feed(const struct cache *cache, struct cache_metrics *metrics)
{
    const struct core *core = cache->core;
    const struct gate *gate = memory_gate(cache);
    int64_t fed_ms = gate->fed_ms;
    metrics->feed_lag_ms = (uint64_t)MAX(core->now_ms - (fed_ms ? fed_ms : core->started_ms), 0);
    metrics->feed_confirmed = fed_ms != TIME_NEVER && gate_trusts(gate, fed_ms, core->now_ms);
}

void memory_set_types(struct cache *cache)
{
    uint64_t types = 0;
    for (size_t i = 0; i < cache->config->param_count; i++)
        types |= (uint64_t)cache->types[i] << 8 * i;
    if (memory_gate(cache)->types != types)
        memory_gate(cache)->types = types;
}

void memory_set_denier(struct cache *cache, const struct bloom *bloom)
{
    const struct bloom *old = memory_gate(cache)->denier;
    if (old == bloom)
        return;
    memory_gate(cache)->denier = bloom;
    cache->core->memory.deniers += (unsigned)(!old - !bloom);
}

struct hit_reader *core_reader_open(struct core *core)
{
    struct hit_reader *reader = calloc(1, sizeof *reader);
    if (!reader || !(reader->reader = store_reader_open(core->memory.store))) {
        free(reader);
        return NULL;
    }
    reader->memory = &core->memory;
    reader->store = core->memory.store;
    list_append(&core->memory.readers, &reader->link);
    return reader;
}

void core_reader_close(struct core *core, struct hit_reader *reader)
{
    CORE_EACH_CACHE(cache, core) {
        for (enum tally tally = 0; tally < TALLY_COUNT; tally++)
            *own_tally(cache, tally) += reader->tallies[cache->slot][tally];
    }
    buffer_free(&reader->folded);
    list_remove(&reader->link);
    store_reader_close(reader->reader);
    free(reader);
}

uint64_t memory_tally(struct cache *cache, enum tally tally)
{
    uint64_t count = *own_tally(cache, tally);
    LIST_EACH(reader, &cache->core->memory.readers, struct hit_reader, link)
        count += atomic_load_explicit(&reader->tallies[cache->slot][tally], memory_order_relaxed);
    return count;
}
