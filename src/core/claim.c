#include "core/claim.h"

#include "base/hash.h"
#include "core/node.h"

enum {
    PERIOD_MS = 500
};

/* Names a cache and the keys whose DELs it takes. */
static uint64_t claim_of(const struct cache *cache)
{
    const struct config *whole = cache->core->config;
    const struct cache_config *config = cache->config;
    uint64_t claim = hash_text(text_of(config->key), hash_text(text_of(config->name), 0));
    for (size_t i = 0; i < whole->passthrough.count; i++) {
        const char *glob = whole->passthrough.items[i];
        if (key_may_begin_with(config, (struct text){glob, strcspn(glob, "*?[\\")}))
            claim ^= hash_text(text_of(glob), 0);
    }
    for (size_t i = 0; i < whole->aside_count; i++) {
        if (key_may_begin_with(config, whole->asides[i].literals[0]))
            claim ^= hash_text(text_of(whole->asides[i].key), 1);
    }
    return claim;
}

void claim_check(struct cache *cache, const struct shared_generation *report)
{
    struct core *core = cache->core;
    if (cache->is_claim_checked || report->claim != cache->claim)
        return;
    cache->is_claim_checked = true;
    if (!report->has_lapsed)
        return;
    log_write(&core->log, LOG_LEVEL_INFO, "clearing cache %s, since a node has run without it",
              cache->config->name);
    outbox_post(core, true, text_of(cache->config->name), 0);
    LIST_EACH(flight, &cache->flights, struct flight, cache_link)
        flight->serial = core->outbox.last_serial;
}

static void disclaimed(struct core *core, struct shared_op *op)
{
    (void)op;
    timer_set(&core->timers, &core->disclaimer.timer, core->now_ms + PERIOD_MS);
}

static void disclaim(struct timer *timer)
{
    struct core *core = CONTAINER_OF(timer, struct core, disclaimer.timer);
    core->disclaimer.is_running = !core->caches[0];
    if (core->disclaimer.is_running)
        core_send(core, &core->disclaimer.op, SHARED_DISCLAIM, disclaimed);
}

void claims_configure(struct core *core)
{
    struct disclaimer *disclaimer = &core->disclaimer;
    if (!core->in_fleet)
        return;
    CORE_EACH_CACHE(cache, core) {
        uint64_t claim = claim_of(cache);
        if (claim != cache->claim) {
            cache->claim = claim;
            cache->is_claim_checked = false;
            cache->tag_round = sync_request(core);
        }
    }
    if (core->caches[0] || disclaimer->is_running)
        return;
    disclaimer->is_running = true;
    disclaimer->timer.fire = disclaim;
    timer_set(&core->timers, &disclaimer->timer, core->now_ms);
}
