#include "core/pin.h"

#include "core/join.h"
#include "core/node.h"

#include <stdlib.h>

enum {
    SPACING_MS = 20, /* between two loads of one key, however often it is invalidated */
    RETRY_FIRST_MS = 100,
    RETRY_MAX_MS = 10000,
    MAX_HOT = 1024, /* in one cache */
    PERIOD_MS = 10000,
    COOL_MS = 60000,
    LEVEL_MIN = 4,
    LEVEL_MAX = 32768,
};

struct pin {
    struct cache *cache;
    struct name name;
    struct map_link by_folded;
    struct list link;
    struct timer timer;
    int64_t tried_ms, retry_ms;
    int64_t hot_ms; /* when it was last hot; TIME_NEVER if the configuration names it */
    char bytes[];
};

bool pins_init(struct pins *pins)
{
    return map_init(&pins->by_folded);
}

void pins_free(struct pins *pins)
{
    map_free(&pins->by_folded);
}

static struct pin *find(const struct cache *cache, const struct name *name)
{
    struct map_link *at = map_find(&cache->core->pins.by_folded, name->folded_hash);
    for (; at; at = map_next(at)) {
        struct pin *pin = CONTAINER_OF(at, struct pin, by_folded);
        if (pin->cache == cache && text_equal(pin->name.key, name->key))
            return pin;
    }
    return NULL;
}

/* ---- Keeping a key loaded ---- */

static void reload(struct timer *timer)
{
    struct pin *pin = CONTAINER_OF(timer, struct pin, timer);
    struct core *core = pin->cache->core;
    pin->tried_ms = core->now_ms;
    timer_set(&core->timers, timer, core->now_ms + pin->retry_ms);
    pin->retry_ms = MIN(pin->retry_ms * 2, RETRY_MAX_MS);
    join_refresh(pin->cache, &pin->name);
}

static void reload_soon(struct pin *pin)
{
    struct core *core = pin->cache->core;
    pin->retry_ms = RETRY_FIRST_MS;
    timer_advance(&core->timers, &pin->timer, MAX(core->now_ms, pin->tried_ms + SPACING_MS));
}

bool pin_note_entry(struct cache *cache, const struct name *name, const struct stamp *stamp)
{
    struct core *core = cache->core;
    struct pin *pin = list_is_empty(&cache->pins.all) ? NULL : find(cache, name);
    if (pin && memory_may_serve(cache, stamp)) {
        pin->retry_ms = RETRY_FIRST_MS;
        timer_set(&core->timers, &pin->timer,
                  MAX((int64_t)stamp->refresh_ms, pin->tried_ms + SPACING_MS));
    }
    return pin != NULL;
}

void pins_invalidate_key(struct core *core, uint64_t folded_hash)
{
    for (struct map_link *at = map_find(&core->pins.by_folded, folded_hash); at; at = map_next(at))
        reload_soon(CONTAINER_OF(at, struct pin, by_folded));
}

void pins_invalidate_cache(struct cache *cache)
{
    LIST_EACH(pin, &cache->pins.all, struct pin, link)
        reload_soon(pin);
}

/* ---- Pinning and letting go ---- */

/* Puts a key's entry again, so that it takes the rank that it now should have. */
static void rerank(struct cache *cache, const struct name *name)
{
    const struct store_entry *entry = memory_find(cache, name);
    struct blob *value = entry ? blob_copy(store_value(entry)) : NULL;
    if (value)
        memory_put(cache, name, *(const struct stamp *)store_stamp(entry), blob_text(value));
    blob_release(value);
}

static void add(struct cache *cache, const struct name *name, int64_t hot_ms)
{
    struct pin *pin = malloc(sizeof *pin + name_size(name));
    if (!pin)
        return;
    *pin = (struct pin){.cache = cache, .timer.fire = reload, .hot_ms = hot_ms};
    pin->name = name_copy(name, pin->bytes);
    map_add(&cache->core->pins.by_folded, &pin->by_folded, name->folded_hash);
    list_append(&cache->pins.all, &pin->link);
    cache->pins.hot_count += hot_ms != TIME_NEVER;
    cache->metrics.pinned_keys++;
    reload_soon(pin);
    rerank(cache, name);
}

static void drop(struct pin *pin)
{
    struct cache *cache = pin->cache;
    map_remove(&cache->core->pins.by_folded, &pin->by_folded);
    list_remove(&pin->link);
    timer_stop(&cache->core->timers, &pin->timer);
    cache->pins.hot_count -= pin->hot_ms != TIME_NEVER;
    cache->metrics.pinned_keys--;
    rerank(cache, &pin->name);
    free(pin);
}

void pins_drop(struct cache *cache)
{
    LIST_EACH(pin, &cache->pins.all, struct pin, link)
        drop(pin);
}

/* ---- Hot keys ---- */

/* The level follows the traffic, so that only the hottest few reach it. */
static void period_ended(struct timer *timer)
{
    struct core *core = CONTAINER_OF(timer, struct core, pins.period);
    struct heat *heat = &core->memory.heat;
    unsigned level = heat->level, reached = 0;
    for (size_t i = 0; i < COUNT_OF(heat->counters); i++)
        reached += atomic_exchange_explicit(&heat->counters[i], 0, memory_order_relaxed) >= level;
    level = reached > MAX_HOT / 2 ? level * 2 : reached < MAX_HOT / 16 ? level / 2 : level;
    heat->level = (uint16_t)CLAMP(level, LEVEL_MIN, LEVEL_MAX);

    CORE_EACH_CACHE(cache, core) {
        LIST_EACH(pin, &cache->pins.all, struct pin, link) {
            if (core->now_ms - pin->hot_ms >= COOL_MS)
                drop(pin);
        }
    }
    timer_set(&core->timers, timer, core->now_ms + PERIOD_MS);
}

void pin_consider(struct cache *cache, const struct name *name)
{
    struct heat *heat = &cache->core->memory.heat;
    if (!cache->config->pin.hot || *heat_counter(heat, name->hash) != heat->level)
        return;
    ++*heat_counter(heat, name->hash);
    struct pin *pin = find(cache, name);
    if (pin)
        pin->hot_ms = MAX(pin->hot_ms, cache->core->now_ms);
    else if (cache->pins.hot_count < MAX_HOT)
        add(cache, name, cache->core->now_ms);
}

void pins_configure(struct cache *cache)
{
    struct core *core = cache->core;
    const struct pin_config *config = &cache->config->pin;
    pins_drop(cache);
    for (size_t i = 0; i < config->keys.count; i++) {
        struct name name;
        struct error error = {"it fits another cache's pattern better"};
        struct cache *owner;
        if (core_name_key(core, text_of(config->keys.items[i]), &owner, &name, &error) !=
                ANSWER_OK ||
            owner != cache)
            log_write(&core->log, LOG_LEVEL_WARNING, "cache %s cannot pin its key number %zu: %s",
                      cache->config->name, i + 1, error.message);
        else if (!find(cache, &name))
            add(cache, &name, TIME_NEVER);
    }
    if (config->hot && !core->pins.period.running) {
        core->pins.period.fire = period_ended;
        period_ended(&core->pins.period);
    }
    gate_set_interest(memory_gate(cache), INTEREST_HEAT, config->hot);
}
