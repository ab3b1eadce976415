#include "core/build.h"

#include "core/node.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 131072,
    PAGE_FIRST_KEYS = 4096,
    PAGE_MIN_KEYS = 64,
    PAGE_MAX_KEYS = 32768,
    PAGE_AIM_MS = 100,
    MAX_FAILURES = 4,
    RETRY_MS = 250,
};

uint64_t build_capacity(const struct cache *cache)
{
    int64_t set = cache->config->filter.capacity;
    uint64_t least = set ? (uint64_t)set : FIRST_CAPACITY;
    return cache->filter.known_keys <= least ? least : 2 * cache->filter.known_keys;
}

static void give_back_bits(struct build *build)
{
    if (build->bloom)
        store_take_back(build->cache->core->memory.store, build->bloom);
    build->bloom = NULL;
}

bool build_take_bits(struct build *build, struct bloom_shape shape, uint64_t capacity)
{
    struct core *core = build->cache->core;
    give_back_bits(build);
    build->bloom = store_lend(core->memory.store, sizeof(struct bloom) + bloom_bits_bytes(shape),
                              core->now_ms);
    if (!build->bloom)
        return false;
    build->bloom->shape = shape;
    build->bloom->capacity = capacity;
    return true;
}

void build_wait(struct build *build, int64_t until_ms, void (*step)(struct timer *timer))
{
    build->timer.fire = step;
    timer_set(&build->cache->core->timers, &build->timer, until_ms);
}

void build_free(struct build *build)
{
    build_share_free(build);
    give_back_bits(build);
    timer_stop(&build->cache->core->timers, &build->timer);
    blob_release(build->scan.cursor);
    buffer_free(&build->hashes);
    buffer_free(&build->folded);
    build->cache->filter.build = NULL;
    free(build);
}

void build_end(struct build *build)
{
    struct cache *cache = build->cache;
    int64_t took_ms = cache->core->now_ms - build->began_ms;
    build_free(build);
    filter_rest(cache, took_ms);
}

bool build_has_stopped(struct build *build)
{
    bool is_void = build->is_void;
    if (is_void)
        build_end(build);
    return is_void;
}

/* ---- The scan ---- */

/* Runs on the origin's thread, while the page is there. */
static void visit_key(struct scan *scan, struct text key)
{
    struct build *build = CONTAINER_OF(scan, struct build, scan);
    const struct cache_config *source = build->chore.batch.cache;
    struct key_params params;
    if (key.size > KEY_MAX_SIZE || !key_split(source, key, &params))
        return;
    uint64_t hash = bloom_hash(key_fold(source->lists, key, &params, &build->folded));
    build->hashes.failed |= build->folded.failed;
    buffer_append(&build->hashes, (struct text){(const char *)&hash, sizeof hash});
}

static void ask_for_page(struct timer *timer)
{
    struct build *build = CONTAINER_OF(timer, struct build, timer);
    if (build_has_stopped(build))
        return;
    build->chore.origin =
        core_origin(build->cache->core, build->cache->config->filter.source->origin);
    if (build->chore.origin->guard.breaker.is_open) {
        build_end(build);
        return;
    }
    buffer_clear(&build->hashes);
    build->chore.batch =
        (struct batch){.cache = build->cache->config->filter.source, .scan = &build->scan};
    build->asked_ms = build->cache->core->now_ms;
    dispatch_add_chore(&build->chore);
}

static void scan_ended(struct build *build)
{
    struct cache *cache = build->cache;
    cache->filter.known_keys = build->scanned;
    if (build->scanned > build->bloom->capacity) {
        build_scan(build); /* that one has only counted the rows */
        return;
    }
    build->bloom->keys = MAX(build->bloom->keys, build->scanned);
    filter_install(cache, build->bloom, build->scan.is_exact);
    build->bloom = NULL;
    build_share_publish(build);
}

static void page_failed(struct build *build)
{
    struct cache *cache = build->cache;
    const struct batch *batch = &build->chore.batch;
    if (batch->status == BATCH_TIMED_OUT && ++build->failures < MAX_FAILURES) {
        build->scan.limit = MAX(build->scan.limit / 4, PAGE_MIN_KEYS);
        build_wait(build, cache->core->now_ms + RETRY_MS, ask_for_page);
        return;
    }
    if (!cache->filter.has_failed)
        log_write(&cache->core->log, LOG_LEVEL_WARNING, "cache %s cannot build its filter: %s",
                  cache->config->name,
                  batch->status == BATCH_DONE ? "out of memory" : batch->error.message);
    cache->filter.has_failed = true;
    build_end(build);
}

static void page_came(struct chore *chore)
{
    struct build *build = CONTAINER_OF(chore, struct build, chore);
    int64_t now_ms = build->cache->core->now_ms, took_ms = now_ms - build->asked_ms;
    build->cache->metrics.filter_queries++;
    if (build_has_stopped(build))
        return;
    if (chore->batch.status != BATCH_DONE || build->hashes.failed) {
        page_failed(build);
        return;
    }

    size_t count = build->hashes.size / sizeof(uint64_t);
    build->failures = 0;
    build->scanned += count;
    if (build->scanned <= build->bloom->capacity)
        bloom_add_all(build->bloom, (const uint64_t *)(void *)build->hashes.data, count);
    if (build->scan.finished) {
        scan_ended(build);
        return;
    }
    size_t limit = build->scan.limit;
    limit = took_ms > PAGE_AIM_MS * 2 ? limit / 2 : took_ms < PAGE_AIM_MS / 2 ? limit * 2 : limit;
    build->scan.limit = CLAMP(limit, PAGE_MIN_KEYS, PAGE_MAX_KEYS);
    build_wait(build, now_ms + MIN(took_ms, 10 * PAGE_AIM_MS), ask_for_page);
}

/* With too little memory a filter lets more absent keys through, but is never wrong. */
static bool take_most_bits(struct build *build)
{
    struct cache *cache = build->cache;
    uint64_t capacity = build_capacity(cache);
    struct bloom_shape wanted = bloom_shape(capacity, cache->config->filter.error_rate);
    struct bloom_shape shape = wanted;
    while (!build_take_bits(build, shape, capacity)) {
        if (shape.lines == 1)
            return false;
        shape = (struct bloom_shape){shape.lines / 2, (shape.bits_per_key + 1) / 2};
    }
    if (shape.lines < wanted.lines)
        log_write(&cache->core->log, LOG_LEVEL_WARNING,
                  "the filter of cache %s needs %zu bytes and gets %zu; raise memory",
                  cache->config->name, bloom_bits_bytes(wanted), bloom_bits_bytes(shape));
    return true;
}

void build_scan(struct build *build)
{
    struct cache *cache = build->cache;
    struct core *core = cache->core;
    if (build->is_void || !take_most_bits(build)) {
        build_end(build);
        return;
    }
    blob_release(build->scan.cursor);
    build->scan = (struct scan){.limit = PAGE_FIRST_KEYS, .visit = visit_key};
    build->scanned = 0;
    /* A key invalidated before now is not in these bits, and its row may not be committed yet. */
    int64_t start_ms = MAX(core->windows.last_end_ms, cache->window_end_ms);
    build_wait(build, MAX(start_ms, core_knows_windows_ms(cache)), ask_for_page);
}

void build_begin(struct cache *cache)
{
    struct core *core = cache->core;
    struct build *build = calloc(1, sizeof *build);
    if (!build) {
        filter_rest(cache, 0);
        return;
    }
    build->cache = cache;
    build->began_ms = core->now_ms;
    build->chore.done = page_came;
    cache->filter.build = build;
    if (core->in_fleet)
        build_share_begin(build);
    else
        build_scan(build);
}
