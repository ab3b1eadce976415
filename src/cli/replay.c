#include "cli/replay.h"

#include "base/hash.h"
#include "store/store.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* So much that only the number of entries binds. What is not used is not taken. */
    BUDGET_BYTES_PER_ENTRY = 256,
    BUDGET_BYTES = 16 << 20,

    /* A model's budget. A small store has more overhead than its share of a large one. */
    LEAST_MODEL_BYTES = 16 << 20,
    MOST_MODEL_BYTES = 512 << 20,
    SMALLEST_STORE_BYTES = 256 << 10,
    MOST_COPIES = 16,
};

/* The stamp of a replayed entry is when it expires, or 0. */
static int64_t expiry_of(void *context, const void *stamp)
{
    (void)context;
    int64_t expires_ms;
    memcpy(&expires_ms, stamp, sizeof expires_ms);
    return expires_ms ? expires_ms : TIME_NEVER;
}

/* ---- A file ---- */

/* A digest stands for the key, so that all entries weigh the same and any length of key will do. */
static bool replay_key(struct store *store, struct text key, struct replay *replay)
{
    static const char stamp[STORE_STAMP_SIZE];
    uint64_t digest = hash_text(key, 0);
    struct store_item item = {.key = {(const char *)&digest, sizeof digest}, .stamp = stamp};
    item.hash = store_hash(store, item.key);
    const struct store_entry *entry = store_find(store, item.key, item.hash);
    replay->requests++;
    if (!entry)
        return store_put(store, &item, 0);
    replay->hits++;
    store_touch(entry);
    return true;
}

bool replay_file(struct key_file *keys, size_t entries, struct replay *replay, struct error *error)
{
    struct store *store = store_create(&(struct store_options){
        .budget_bytes = BUDGET_BYTES + entries * BUDGET_BYTES_PER_ENTRY,
        .max_entries = entries,
        .discard_ms = expiry_of,
    });
    bool ok = store || FAIL(error, "out of memory");
    for (struct text key; ok && (ok = key_file_next(keys, &key, error)) && key.size > 0;)
        ok = replay_key(store, key, replay) || FAIL(error, "out of memory");
    store_destroy(store);
    return ok && (replay->requests > 0 || FAIL(error, "%s has no keys", keys->path));
}

/* ---- A node's sample ---- */

/* A store with `share` of the keys and of the memory behaves like the whole. */
struct model {
    struct store *store;
    double share;
    uint32_t copies; /* of each key, to make it larger than the sample */
    uint32_t limit;  /* on an id, to make it smaller */
    char *filler;
    int64_t now_ms, maintain_ms;
};

/* Returns whether the read misses. */
static bool model_read(struct model *model, const struct trace_record *record, uint32_t copy)
{
    uint32_t key[2] = {record->id, copy};
    char stamp[STORE_STAMP_SIZE] = {0};
    int64_t expires_ms = model->now_ms + record->life_ms;
    memcpy(stamp, &expires_ms, sizeof expires_ms);
    struct store_item item = {
        .key = {(const char *)key, sizeof key},
        .value = {model->filler, record->size - MIN(record->size, sizeof key)},
        .stamp = stamp,
        .rank = record->is_absent ? STORE_MINOR : STORE_NORMAL,
    };
    item.hash = store_hash(model->store, item.key);
    if (record->is_invalidation) {
        store_remove(model->store, item.key, item.hash);
        return false;
    }
    const struct store_entry *entry = store_find(model->store, item.key, item.hash);
    int64_t kept_ms = entry ? expiry_of(NULL, store_stamp(entry)) : 0;
    bool is_hit = kept_ms > model->now_ms;
    if (is_hit)
        store_touch(entry);
    /* A life that has grown was refreshed. The times are only good to a second. */
    if (record->life_ms > 0 && (!is_hit || expires_ms > kept_ms + 1500))
        store_put(model->store, &item, model->now_ms);
    return !is_hit;
}

static bool model_init(struct model *model, const struct traffic_sample *sample,
                       double memory_bytes)
{
    double bytes = memory_bytes * sample->share;
    double copies = CLAMP(floor(MIN(memory_bytes, LEAST_MODEL_BYTES) / bytes), 1, MOST_COPIES);
    size_t largest = 1;
    double all_bytes = 0;
    for (size_t i = 0; i < sample->count; i++) {
        largest = MAX(largest, sample->records[i].size);
        all_bytes += sample->records[i].size;
    }
    double kept = all_bytes > MOST_MODEL_BYTES ? MIN(MOST_MODEL_BYTES / bytes, 1) : 1;
    *model = (struct model){
        .store = store_create(&(struct store_options){
            .budget_bytes = (size_t)MAX(bytes * copies * kept, SMALLEST_STORE_BYTES),
            .discard_ms = expiry_of}),
        .share = sample->share * copies * kept,
        .copies = (uint32_t)copies,
        .limit = (uint32_t)(sample->share * kept * UINT32_MAX),
        .filler = calloc(largest, 1),
        .now_ms = 1,
    };
    return model->store && model->filler;
}

/*
 * Only the misses are scaled up from the sample. Its hits say little, since they depend on whether
 * the few hottest keys happen to be in it.
 */
bool replay_sample(const struct traffic_sample *sample, double memory_bytes,
                   struct hit_forecast *forecast)
{
    struct model model;
    bool ok = model_init(&model, sample, memory_bytes);
    double reads[2] = {0}, misses[2] = {0}; /* in each half */
    for (size_t i = 0; ok && i < sample->count; i++) {
        const struct trace_record *record = &sample->records[i];
        model.now_ms += i > 0 ? record->at_ms - record[-1].at_ms : 0;
        if (model.now_ms >= model.maintain_ms)
            model.maintain_ms = MIN(store_maintain(model.store, model.now_ms), model.now_ms + 1000);
        size_t half = i >= sample->count / 2;
        reads[half] += (double)record->reads;
        for (uint32_t copy = 0; copy < model.copies && record->id <= model.limit; copy++)
            misses[half] += model_read(&model, record, copy) / model.share;
    }
    double warm = CLAMP(1 - misses[1] / MAX(reads[1], 1), 0, 1), all = reads[0] + reads[1];
    /* Unless the node too began empty, the first half only warms the model. */
    *forecast = (struct hit_forecast){
        all, sample->is_whole ? CLAMP(1 - (misses[0] + misses[1]) / MAX(all, 1), 0, 1) : warm,
        warm};
    store_destroy(model.store);
    free(model.filler);
    return ok;
}
