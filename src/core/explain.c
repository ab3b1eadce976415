#include "core/explain.h"

#include "core/answer.h"
#include "core/explanation.h"
#include "core/node.h"

#include <stdlib.h>

enum {
    CAUSE_SHIFT = 40,
    HASH_SHIFT = 44
};

/* It holds nothing of its cache, which a reload may free while Redis is being asked. */
struct inquiry {
    struct entry_op entry;
    struct request *request;
    uint64_t tag;
    struct buffer fields;
    char bytes[];
};

/* ---- Causes ---- */

static uint64_t *slot_of(struct core *core, uint64_t hash)
{
    return &core->causes.slots[hash % COUNT_OF(core->causes.slots)];
}

void explain_note_key(struct core *core, uint64_t folded_hash, enum cause cause)
{
    *slot_of(core, folded_hash) = folded_hash >> HASH_SHIFT << HASH_SHIFT |
                                  (uint64_t)cause << CAUSE_SHIFT | (uint64_t)core->now_ms;
}

void explain_note_cache(struct cache *cache, enum cause cause)
{
    cache->cleared_by = cause;
    cache->cleared_ms = cache->core->now_ms;
}

static void add_cause(struct buffer *fields, struct cache *cache, const struct name *name)
{
    static const char *const names[] = {
        [CAUSE_NONE] = "nothing lately",
        [CAUSE_DELETE] = "DEL on this node",
        [CAUSE_OTHER_NODE] = "DEL or the feed on another node",
        [CAUSE_FEED] = "the feed",
        [CAUSE_AUDIT] = "the audit",
        [CAUSE_CLEAR] = "SW.CLEAR on this node",
        [CAUSE_GENERATION] = "a clear by SW.CLEAR, the feed or doubt on another node",
        [CAUSE_GAP] = "a gap in the change log, or a new Redis primary",
        [CAUSE_RELOAD] = "SW.RELOAD",
    };
    uint64_t slot = *slot_of(cache->core, name->folded_hash);
    enum cause cause = cache->cleared_by;
    int64_t moment_ms = cache->cleared_ms;
    if ((slot ^ name->folded_hash) >> HASH_SHIFT == 0 &&
        (int64_t)(slot & TIME_NEVER) >= moment_ms) {
        cause = slot >> CAUSE_SHIFT & 15;
        moment_ms = (int64_t)(slot & TIME_NEVER);
    }
    explanation_add_text(fields, "invalidated_by", names[cause]);
    if (cause != CAUSE_NONE)
        explanation_add_number(fields, "invalidated_age_ms", cache->core->now_ms - moment_ms);
}

/* ---- Tiers ---- */

static void add_memory(struct buffer *fields, struct cache *cache, const struct name *name)
{
    const struct store_entry *entry = memory_find(cache, name);
    if (!entry) {
        explanation_add_text(fields, "memory", "nothing");
        return;
    }
    const struct stamp *stamp = store_stamp(entry);
    struct answer held =
        stamp_answer(stamp, store_value(entry), SOURCE_MEMORY, cache->core->now_ms);
    const char *state = stamp->absent ? "absent" : "value";
    if (!memory_may_serve(cache, stamp))
        state = held.ttl_ms == 0 ? "expired" : "unconfirmed";
    explanation_add_text(fields, "memory", state);
    explanation_add_number(fields, "memory_age_ms", held.age_ms);
    explanation_add_number(fields, "memory_ttl_ms", held.ttl_ms == TIME_NEVER ? -1 : held.ttl_ms);
    explanation_add_number(fields, "memory_bytes", (int64_t)held.value.size);
}

static void add_node(struct buffer *fields, struct cache *cache, const struct name *name)
{
    static const char *const steps[] = {
        [FLIGHT_STARTING] = "starting",
        [FLIGHT_PARKED] = "waiting for Redis to take an invalidation",
        [FLIGHT_READING] = "reading Redis",
        [FLIGHT_CONFIRMING] = "reading Redis",
        [FLIGHT_POLLING] = "waiting for another node's load",
        [FLIGHT_LEASING] = "taking the lease",
        [FLIGHT_QUEUED] = "queued for the origin",
        [FLIGHT_LOADING] = "loading",
        [FLIGHT_FILLING] = "filling Redis",
    };
    struct core *core = cache->core;
    const struct bloom *bloom = cache->filter.bloom;
    const struct flight *flight = flight_find(core, name->key, name->hash);
    int64_t end_ms =
        MAX(windows_end_ms(&core->windows, name->folded_hash, core->now_ms), cache->window_end_ms);

    explanation_add_text(fields, "cache", cache->config->name);
    add_memory(fields, cache, name);
    explanation_add_text(fields, "filter",
                         !bloom                                            ? "none"
                         : bloom_may_have(bloom, bloom_hash(name->folded)) ? "may exist"
                                                                           : "not seen");
    explanation_add_text(fields, "fetch", flight ? steps[flight->state] : "none");
    add_cause(fields, cache, name);
    if (end_ms > core->now_ms)
        explanation_add_number(fields, "double_delete_left_ms", end_ms - core->now_ms);
}

static void add_redis(struct inquiry *inquiry)
{
    const struct entry_op *entry = &inquiry->entry;
    const struct shared_value *value = &entry->value;
    struct buffer *fields = &inquiry->fields;
    bool has_value = value->kind != SHARED_NOTHING;
    const char *state = value->kind == SHARED_ABSENT ? "absent" : "value";
    if (entry->op.status != SHARED_OK)
        state = "unreachable";
    else if (!has_value)
        state = "nothing";
    else if (entry->tag != inquiry->tag)
        state = "void";
    else if (entry->age_ms >= value->life_ms)
        state = "expired";
    explanation_add_text(fields, "redis", state);
    if (has_value) {
        explanation_add_number(fields, "redis_age_ms", entry->age_ms);
        explanation_add_number(
            fields, "redis_ttl_ms",
            value->life_ms == TIME_NEVER ? -1 : MAX(value->life_ms - entry->age_ms, 0));
        explanation_add_number(fields, "redis_bytes", (int64_t)blob_text(value->bytes).size);
    }
    if (entry->op.status == SHARED_OK)
        explanation_add_number(fields, "redis_leased", entry->leased);
}

static void finish(struct inquiry *inquiry)
{
    struct blob *value = inquiry->fields.failed ? NULL : blob_copy(buffer_text(&inquiry->fields));
    if (value)
        answer_give(inquiry->request, (struct answer){.value = blob_text(value)}, value);
    else
        answer_error(NULL, inquiry->request, ANSWER_OVERLOADED, NULL);
    blob_release(value);
    blob_release(inquiry->entry.value.bytes);
    buffer_free(&inquiry->fields);
    free(inquiry);
}

static void redis_answered(struct core *core, struct shared_op *op)
{
    (void)core;
    struct inquiry *inquiry = CONTAINER_OF(op, struct inquiry, entry.op);
    add_redis(inquiry);
    finish(inquiry);
}

void explain_key(struct cache *cache, const struct name *name, struct request *request)
{
    struct inquiry *inquiry = calloc(1, sizeof *inquiry + name_size(name));
    if (!inquiry) {
        answer_error(cache, request, ANSWER_OVERLOADED, NULL);
        return;
    }
    inquiry->request = request;
    inquiry->tag = cache->tag;
    add_node(&inquiry->fields, cache, name);
    if (!cache->core->in_fleet) {
        explanation_add_text(&inquiry->fields, "redis", "not configured");
        finish(inquiry);
        return;
    }
    struct name own = name_copy(name, inquiry->bytes);
    inquiry->entry.key = own.folded;
    inquiry->entry.spelling = own.key;
    inquiry->entry.max_bytes = (size_t)cache->config->max_value_bytes;
    core_send(cache->core, &inquiry->entry.op, SHARED_GET, redis_answered);
}
