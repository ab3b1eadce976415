#include "core/audit.h"

#include "base/hash.h"
#include "core/node.h"

#include <stdlib.h>

enum {
    MAX_OPEN = 1024,
    WAIT_MS = 1000, /* beyond double_delete, for a writer to send its DEL */
    POLL_MS = 100,
    PATIENCE_MS = 60000, /* for the confirmation */
};

struct audit {
    struct cache *cache;
    struct name name;
    uint64_t served;     /* a digest */
    int64_t differed_ms; /* when the first look had come back, or 0 */
    int64_t loaded_ms;   /* of what was served */
    bool is_void;
    struct map_link by_folded;
    struct list link;
    struct timer timer;
    struct chore chore;
    struct load load;
    char bytes[];
};

/* The invalidation that mends a mismatch. */
struct repair {
    struct request request;
    char key[];
};

static uint64_t digest(bool absent, struct text value)
{
    return absent ? 0 : hash_text(value, 0) | 1;
}

/* ---- Sampling ---- */

static void review(struct core *core)
{
    struct audits *audits = &core->audits;
    int64_t ready_ms =
        core->config->audit_rate > 0 ? rate_ready_ms(&audits->rate, 1, core->now_ms) : TIME_NEVER;
    audits->wants_sample = ready_ms <= core->now_ms;
    timer_set(&core->timers, &audits->timer, audits->wants_sample ? TIME_NEVER : ready_ms);
    CORE_EACH_CACHE(cache, core)
        gate_set_interest(memory_gate(cache), INTEREST_AUDIT, audits->wants_sample);
}

static void rate_allows(struct timer *timer)
{
    review(CONTAINER_OF(timer, struct core, audits.timer));
}

bool audits_init(struct audits *audits)
{
    audits->timer.fire = rate_allows;
    list_init(&audits->all);
    return map_init(&audits->by_folded);
}

void audits_configure(struct core *core)
{
    rate_change(&core->audits.rate, core->config->audit_rate, core->now_ms);
    review(core);
}

/* ---- One audit ---- */

static void end(struct audit *audit)
{
    struct core *core = audit->cache->core;
    audit->cache->audit_count--;
    map_remove(&core->audits.by_folded, &audit->by_folded);
    list_remove(&audit->link);
    timer_stop(&core->timers, &audit->timer);
    free(audit);
}

void audits_free(struct core *core)
{
    LIST_EACH(audit, &core->audits.all, struct audit, link)
        end(audit);
    map_free(&core->audits.by_folded);
}

static void repaired(struct request *request)
{
    blob_release(request->storage);
    free(CONTAINER_OF(request, struct repair, request));
}

static void report(struct audit *audit)
{
    struct cache *cache = audit->cache;
    struct core *core = cache->core;
    struct text key = audit->name.key;
    cache->metrics.audit_mismatches++;
    log_write(
        &core->log, LOG_LEVEL_WARNING,
        "audit mismatch: cache %s served %s, which its origin has changed with no invalidation",
        cache->config->name, cache->config->sensitive ? "a key" : TEXT_SHOW(key));
    struct repair *repair = malloc(sizeof *repair + key.size);
    if (!repair)
        return;
    key.data = memcpy(repair->key, key.data, key.size);
    repair->request = (struct request){.kind = REQUEST_INVALIDATE, .key = key, .done = repaired};
    core_submit(core, &repair->request, core->now_ms);
    explain_note_key(core, audit->name.folded_hash, CAUSE_AUDIT);
}

static void looked(struct chore *chore)
{
    struct audit *audit = CONTAINER_OF(chore, struct audit, chore);
    struct cache *cache = audit->cache;
    const struct load *load = &audit->load;
    bool is_answered = chore->batch.status == BATCH_DONE &&
                       (load->status == LOAD_FOUND || load->status == LOAD_ABSENT);
    bool differs = is_answered && !audit->is_void &&
                   !kin_changed_since(cache->core, cache->fence, &audit->name, audit->loaded_ms) &&
                   digest(load->status == LOAD_ABSENT, blob_text(load->value)) != audit->served;
    blob_release(load->value);
    cache->metrics.audits += is_answered && !audit->differed_ms;

    if (differs && !audit->differed_ms) {
        audit->differed_ms = cache->core->now_ms;
        timer_set(&cache->core->timers, &audit->timer,
                  audit->differed_ms + cache->config->origin->double_delete_ms + WAIT_MS);
        return;
    }
    if (differs)
        report(audit);
    end(audit);
}

static void look(struct audit *audit)
{
    struct cache *cache = audit->cache;
    audit->load = (struct load){.key = audit->name.key};
    audit->chore = (struct chore){
        .batch = {.cache = cache->config, .loads = &audit->load, .count = 1},
        .origin = cache->queue.origin,
        .done = looked,
    };
    dispatch_add_chore(&audit->chore);
}

static void wait_ended(struct timer *timer)
{
    struct audit *audit = CONTAINER_OF(timer, struct audit, timer);
    struct core *core = audit->cache->core;
    int64_t heard_ms = MIN(core->memory.confirmed_ms, memory_gate(audit->cache)->fed_ms);
    if (heard_ms >= audit->differed_ms + WAIT_MS)
        look(audit);
    else if (core->now_ms - audit->differed_ms < PATIENCE_MS)
        timer_set(&core->timers, timer, core->now_ms + POLL_MS);
    else
        end(audit);
}

void audit_offer(struct cache *cache, const struct name *name, const struct stamp *stamp,
                 struct text value)
{
    struct core *core = cache->core;
    struct audits *audits = &core->audits;
    if (!audits->wants_sample)
        return;
    rate_spend(&audits->rate, 1, core->now_ms);
    review(core);
    /* A provisional value is expected to be wrong at times, and is about to go. */
    if (stamp->provisional || audits->by_folded.count >= MAX_OPEN ||
        map_find(&audits->by_folded, name->folded_hash) || cache->guard.breaker.is_open ||
        cache->queue.origin->guard.breaker.is_open || !rate_take(&cache->guard.rate, core->now_ms))
        return;
    struct audit *audit = calloc(1, sizeof *audit + name_size(name));
    if (!audit)
        return;
    audit->cache = cache;
    audit->name = name_copy(name, audit->bytes);
    audit->served = digest(stamp->absent, value);
    audit->loaded_ms = (int64_t)stamp->loaded_ms;
    audit->timer.fire = wait_ended;
    cache->audit_count++;
    map_add(&audits->by_folded, &audit->by_folded, name->folded_hash);
    list_append(&audits->all, &audit->link);
    look(audit);
}

static void make_void(struct audit *audit)
{
    if (audit->timer.running)
        end(audit);
    else
        audit->is_void = true;
}

void audits_invalidate_key(struct core *core, uint64_t folded_hash)
{
    struct map_link *link = map_find(&core->audits.by_folded, folded_hash);
    if (link)
        make_void(CONTAINER_OF(link, struct audit, by_folded));
}

void audits_invalidate_cache(struct cache *cache)
{
    LIST_EACH(audit, &cache->core->audits.all, struct audit, link) {
        if (audit->cache == cache)
            make_void(audit);
    }
}
