#include "core/catalog.h"

#include "config/change.h"
#include "core/answer.h"
#include "core/invalidate.h"
#include "core/node.h"

#include <stdlib.h>

enum {
    ADOPTION_MS = 100 /* for the server's threads, which learn of a new cache one by one */
};

/* ---- Making one. What is new has no configuration until the catalog is adopted. ---- */

/* Frees it with the caches and origins that run on `owner`, or with NULL, that have yet to run. */
static void destroy(struct catalog *catalog, const struct config *owner)
{
    for (size_t i = 0; catalog->caches && catalog->caches[i]; i++) {
        if (catalog->caches[i]->config == (owner ? &owner->caches[i] : NULL))
            free(catalog->caches[i]);
    }
    for (size_t i = 0; catalog->origins && catalog->origins[i]; i++) {
        if (catalog->origins[i]->config == (owner ? &owner->origins[i] : NULL))
            free(catalog->origins[i]);
    }
    if (catalog->router)
        key_router_destroy(catalog->router);
    free(catalog->caches);
    free(catalog->origins);
    free(catalog);
}

static struct origin_queue *find_origin(const struct core *core, const struct origin_config *next)
{
    CORE_EACH_ORIGIN(origin, core) {
        if (strcmp(origin->config->name, next->name) == 0)
            return origin;
    }
    return calloc(1, sizeof(struct origin_queue));
}

static struct cache *find_cache(const struct core *core, const struct cache_config *next)
{
    CORE_EACH_CACHE(cache, core) {
        if (change_keeps_cache(cache->config, next))
            return cache;
    }
    return calloc(1, sizeof(struct cache));
}

static bool fill(struct catalog *catalog, const struct core *core)
{
    const struct config *config = catalog->config;
    catalog->router = key_router_create(config);
    catalog->caches = calloc(config->cache_count + 1, sizeof(struct cache *));
    catalog->origins = calloc(config->origin_count + 1, sizeof(struct origin_queue *));
    bool ok = catalog->router && catalog->caches && catalog->origins;
    for (size_t i = 0; ok && i < config->origin_count; i++)
        ok = (catalog->origins[i] = find_origin(core, &config->origins[i])) != NULL;
    for (size_t i = 0; ok && i < config->cache_count; i++)
        ok = (catalog->caches[i] = find_cache(core, &config->caches[i])) != NULL;
    return ok;
}

/* A new cache gets a gate that no running one has. */
static bool assign_slots(struct catalog *catalog, const struct core *core)
{
    bool taken[CONFIG_MAX_CACHES] = {0};
    CORE_EACH_CACHE(cache, core)
        taken[cache->slot] = true;
    uint16_t slot = 0;
    for (struct cache **cache = catalog->caches; *cache; cache++) {
        if ((*cache)->config)
            continue;
        while (slot < CONFIG_MAX_CACHES && taken[slot])
            slot++;
        if (slot == CONFIG_MAX_CACHES)
            return false;
        (*cache)->slot = slot++;
    }
    return true;
}

/* ---- Adopting it ---- */

static void open_cache(struct core *core, struct cache *cache, const struct cache_config *config)
{
    cache->core = core;
    cache->config = config;
    cache->fence = FENCE_ANY;
    cache->unfenced_ms = core->now_ms;
    for (size_t i = 0; i < config->param_count; i++)
        cache->types[i] = config->params[i].type;
    list_init(&cache->flights);
    list_init(&cache->pins.all);
    answer_init(cache);
    dispatch_init_cache(cache, core_origin(core, config->origin));
    memory_open_gate(cache);
    filter_init(cache);
}

static void disown_keys(struct cache *cache)
{
    invalidate_cache(cache, 0, CAUSE_RELOAD);
    LIST_EACH(flight, &cache->flights, struct flight, cache_link)
        flight_leave_table(flight);
}

/* A new cache may take keys from a running one, and must honour its double-delete window. */
static void settle_in(struct cache *cache, struct cache *const *running)
{
    bool has_heard_deletes = false;
    for (; *running; running++) {
        const struct cache_config *config = (*running)->config;
        if (!key_may_begin_with(cache->config, config->literals[0]))
            continue;
        cache->window_end_ms = MAX(cache->window_end_ms, (*running)->window_end_ms);
        if (text_equal(text_of(config->key), text_of(cache->config->key)))
            has_heard_deletes = true;
        else
            disown_keys(*running);
    }
    /* It may have run before, and until now its keys' DELs have gone to Redis as plain ones. */
    if (!has_heard_deletes && cache->core->in_fleet) {
        invalidate_cache(cache, ADOPTION_MS, CAUSE_RELOAD);
        outbox_post(cache->core, true, text_of(cache->config->name), ADOPTION_MS);
    }
}

/* So may a new aside cache. */
static void settle_aside(const struct cache_config *aside, const struct catalog *old)
{
    for (size_t i = 0; i < old->config->aside_count; i++) {
        if (strcmp(old->config->asides[i].key, aside->key) == 0)
            return;
    }
    for (struct cache *const *running = old->caches; *running; running++) {
        if (key_may_begin_with((*running)->config, aside->literals[0]))
            disown_keys(*running);
    }
}

static void retire(struct cache *cache)
{
    struct core *core = cache->core;
    cache->is_retired = true;
    disown_keys(cache);
    pins_drop(cache);
    LIST_EACH(request, &cache->requests, struct request, deadline_link) {
        if (request->flight) {
            list_remove(&request->link);
            list_remove(&request->deadline_link);
            core_route(core, request);
        }
    }
    LIST_EACH(flight, &cache->flights, struct flight, cache_link)
        flight_abandon(flight);
}

static void switch_to(struct core *core, struct catalog *catalog)
{
    const struct config *config = catalog->config;
    struct catalog *old = core->catalog;
    CORE_EACH_CACHE(cache, core)
        filter_stop_build(cache);
    CORE_EACH_ORIGIN(origin, core)
        dispatch_fail_chores(origin);

    core->retired = old;
    core->catalog = catalog;
    core->config = config;
    core->caches = catalog->caches;
    core->origins = catalog->origins;
    for (size_t i = 0; i < config->origin_count; i++)
        dispatch_configure_origin(core, core->origins[i], &config->origins[i]);
    for (size_t i = 0; i < config->cache_count; i++) {
        struct cache *cache = core->caches[i];
        if (cache->config) {
            cache->config = &config->caches[i];
            dispatch_configure_cache(cache);
            memory_configure_gate(cache);
            continue;
        }
        open_cache(core, cache, &config->caches[i]);
        if (old)
            settle_in(cache, old->caches);
    }
    claims_configure(core);
    kin_configure(core);
    for (size_t i = 0; old && i < config->aside_count; i++)
        settle_aside(&config->asides[i], old);
    atomic_store(&core->memory.catalog, catalog);
    for (size_t i = 0; old && old->caches[i]; i++) {
        if (old->caches[i]->config == &old->config->caches[i])
            retire(old->caches[i]);
    }
    CORE_EACH_CACHE(cache, core)
        pins_configure(cache);
    core->retiring_round = core->sync.begun_round;
    sync_configure(core);
    roll_configure(core);
    audits_configure(core);
    seats_configure(core);
}

bool catalog_adopt(struct core *core, const struct config *config, struct error *error)
{
    struct catalog *catalog = calloc(1, sizeof *catalog);
    if (!catalog)
        return FAIL(error, "out of memory");
    catalog->config = config;
    bool ok = (fill(catalog, core) && seats_prepare(core, config)) || FAIL(error, "out of memory");
    ok = ok && (assign_slots(catalog, core) ||
                FAIL(error, "the running caches and the changed ones are more than %d together",
                     CONFIG_MAX_CACHES));
    if (ok)
        switch_to(core, catalog);
    else
        destroy(catalog, NULL);
    return ok;
}

/* ---- The end of one ---- */

bool catalog_is_retiring(const struct core *core)
{
    const struct catalog *old = core->retired;
    bool is_busy = core->sync.ended_round < core->retiring_round;
    for (size_t i = 0; old->caches[i]; i++) {
        const struct cache *cache = old->caches[i];
        is_busy |= cache->is_retired &&
                   (cache->flight_count > 0 || cache->filter.build || cache->audit_count > 0 ||
                    !list_is_empty(&cache->requests) || cache->queue.is_describing);
    }
    for (size_t i = 0; old->origins[i]; i++) {
        const struct origin_queue *origin = old->origins[i];
        is_busy |=
            origin->config == &old->config->origins[i] && origin->metrics.running_queries > 0;
    }
    return is_busy;
}

static void free_catalog(struct core *core, struct catalog *catalog)
{
    for (size_t i = 0; catalog->caches[i]; i++) {
        struct cache *cache = catalog->caches[i];
        if (cache->config != &catalog->config->caches[i])
            continue;
        filter_free(cache);
        pins_drop(cache);
        timer_stop(&core->timers, &cache->deadline_timer);
        cache->queue.origin->last_cache = NULL;
    }
    for (size_t i = 0; catalog->origins[i]; i++) {
        if (catalog->origins[i]->config == &catalog->config->origins[i])
            timer_stop(&core->timers, &catalog->origins[i]->wake);
    }
    destroy(catalog, catalog->config);
}

void catalog_free_retired(struct core *core)
{
    if (core->retired)
        free_catalog(core, core->retired);
    core->retired = NULL;
}

void catalog_free_all(struct core *core)
{
    catalog_free_retired(core);
    if (core->catalog)
        free_catalog(core, core->catalog);
    core->caches = NULL;
}
