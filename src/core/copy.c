/*
 * A copy in database 0 lies under its key. One in another lies under the index and the key, in the
 * key's group. Its stamp's epoch is no gate's, so nothing takes it for a cache's entry.
 */
#include "core/copy.h"

#include "core/node.h"

static struct text name_in(int64_t database, struct text key, struct buffer *scratch)
{
    buffer_clear(scratch);
    buffer_append(scratch, (struct text){(const char *)&database, sizeof database});
    buffer_append(scratch, key);
    return buffer_text(scratch);
}

static uint64_t ticket_of(const struct copies *copies, uint64_t hash)
{
    return (uint64_t)copies->epoch << 32 | copies->versions[hash % COUNT_OF(copies->versions)];
}

uint64_t copy_ticket(const struct hit_reader *reader, uint64_t hash)
{
    return ticket_of(&reader->memory->copies, hash);
}

ALWAYS_INLINE bool copy_find(struct hit_reader *reader, const struct copy_scope *scope,
                             struct text key, uint64_t hash, int64_t now_ms, struct answer *answer)
{
    const struct copies *copies = &reader->memory->copies;
    /* Read before the entry, so that a confirmation never vouches for what it has just removed. */
    int64_t known_ms = atomic_load_explicit(&copies->confirmed_ms, memory_order_acquire);
    if (scope->database != 0) {
        key = name_in(scope->database, key, &reader->folded);
        hash = store_hash(reader->store, key);
        if (reader->folded.failed)
            return false;
    }
    const struct store_entry *entry = store_find(reader->store, key, hash);
    if (!entry)
        return false;
    const struct stamp *stamp = store_stamp(entry);
    known_ms = MAX(known_ms, (int64_t)stamp->loaded_ms);
    if (stamp->epoch != atomic_load_explicit(&copies->epoch, memory_order_acquire) ||
        stamp->has_database != (scope->database != 0) || now_ms >= (int64_t)stamp->expires_ms ||
        known_ms <= scope->doubt_ms ||
        now_ms - known_ms >=
            atomic_load_explicit(&copies->max_unconfirmed_ms[stamp->slot], memory_order_relaxed))
        return false;
    store_touch(entry);
    *answer = stamp_answer(stamp, store_value(entry), SOURCE_MEMORY, now_ms);
    return true;
}

static void keep(struct core *core, const struct copy_event *event, uint64_t hash)
{
    struct copies *copies = &core->memory.copies;
    const struct cache_config *cache = event->cache;
    if (event->ticket != ticket_of(copies, hash) ||
        event->value.size > (uint64_t)cache->max_value_bytes)
        return;
    struct stamp stamp = {
        .slot = cache->aside_index,
        .is_copy = true,
        .has_database = event->database != 0,
        .absent = !event->value.data,
        .epoch = copies->epoch,
        .loaded_ms = STAMP_MOMENT(event->moment_ms),
        .expires_ms = STAMP_MOMENT(time_add(event->moment_ms, MIN(event->life_ms, cache->ttl_ms))),
    };
    struct store_item item = {
        .key = event->key,
        .value = stamp.absent ? TEXT("") : event->value,
        .hash = hash,
        .stamp = &stamp,
        .rank = stamp.absent ? STORE_MINOR : STORE_NORMAL,
    };
    if (stamp.has_database) {
        item.key = name_in(event->database, event->key, &core->folded);
        item.hash = core_hash(core, item.key);
        item.group = memory_group_of(hash);
        if (core->folded.failed)
            return;
    }
    if (copies->max_unconfirmed_ms[stamp.slot] != cache->max_unconfirmed_ms)
        copies->max_unconfirmed_ms[stamp.slot] = cache->max_unconfirmed_ms;
    if (item.key.size <= STORE_MAX_KEY)
        store_put(core->memory.store, &item, core->now_ms);
}

static void forget(struct core *core, struct text key, uint64_t hash)
{
    struct copies *copies = &core->memory.copies;
    copies->versions[hash % COUNT_OF(copies->versions)]++;
    const struct store_entry *entry = store_find(core->memory.store, key, hash);
    if (!entry || ((const struct stamp *)store_stamp(entry))->is_copy)
        memory_remove(core, key, hash);
}

void core_copy_event(struct core *core, const struct copy_event *event, int64_t now_ms)
{
    struct memory *memory = &core->memory;
    core->now_ms = now_ms;
    switch (event->kind) {
    case COPY_KEEP:
        keep(core, event, core_hash(core, event->key));
        break;
    case COPY_FORGET:
        forget(core, event->key, core_hash(core, event->key));
        break;
    case COPY_FORGET_ALL:
        memory->copies.epoch = ++memory->last_epoch;
        store_reconsider(memory->store);
        break;
    case COPY_CONFIRM:
        memory->copies.confirmed_ms = event->moment_ms;
        return;
    }
    memory_maintain_soon(core);
}
