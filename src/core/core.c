#include "core/core.h"

#include "config/change.h"
#include "core/answer.h"
#include "core/courier.h"
#include "core/invalidate.h"
#include "core/node.h"

#include <stdlib.h>

enum {
    WINDOWS_SHARE = 128, /* of the memory budget */
    WINDOWS_MAX_BYTES = 8 << 20,
};

/* ---- Making and freeing ---- */

static bool init(struct core *core, const struct core_options *options)
{
    const struct config *config = core->config;
    size_t budget = (size_t)config->memory_bytes;
    size_t windows = MIN(budget / WINDOWS_SHARE, WINDOWS_MAX_BYTES);

    list_init(&core->shared_ops);
    list_init(&core->flag.requests);
    list_init(&core->filtered);
    core->flag.is_set = core->in_fleet && options->flag_was_set;
    sync_init(core);
    roll_init(core, options->member, options->nodes);
    struct error error;
    return outbox_init(&core->outbox, core->flag.is_set) && flights_init(&core->flights) &&
           windows_init(&core->windows, windows) && memory_init(core, budget - windows) &&
           catalog_adopt(core, config, &error);
}

struct core *core_create(const struct core_options *options, int64_t now_ms)
{
    struct core *core = aligned_alloc(_Alignof(struct core), sizeof *core);
    if (!core)
        return NULL;
    memset(core, 0, sizeof *core);
    core->config = options->config;
    core->log = options->log;
    core->random.state = options->seed;
    core->now_ms = core->started_ms = now_ms;
    core->in_fleet = options->config->redis.hosts.count > 0;
    if (init(core, options))
        return core;
    core_destroy(core);
    return NULL;
}

static void fail_unsent(struct core *core)
{
    struct shared_op *unsent;
    while ((unsent = LIST_FRONT(&core->shared_ops, struct shared_op, link))) {
        list_remove(&unsent->link);
        unsent->done(core, unsent);
    }
}

void core_destroy(struct core *core)
{
    CORE_EACH_CACHE(cache, core) {
        LIST_EACH(request, &cache->requests, struct request, deadline_link)
            answer_errorf(cache, request, ANSWER_UNAVAILABLE, "the node is stopping");
    }
    fail_unsent(core);
    flights_free(core);
    catalog_free_all(core);
    fail_unsent(core);
    outbox_free(core);
    memory_free(core);
    windows_free(&core->windows);
    buffer_free(&core->folded);
    free(core);
}

/* ---- Requests ---- */

static struct cache *cache_named(const struct core *core, struct text name)
{
    CORE_EACH_CACHE(cache, core) {
        if (text_equal(name, text_of(cache->config->name)))
            return cache;
    }
    return NULL;
}

/* Finds a request's cache and names its key, or answers it and returns NULL. */
static struct cache *admit(struct core *core, struct request *request, struct name *name)
{
    struct text key = request->key;
    struct key_params params;
    struct error error;
    const struct cache_config *config = key_route(core->catalog->router, key, &params);
    if (!config) {
        answer_errorf(NULL, request, ANSWER_NO_CACHE, "'%s' fits the key pattern of no cache",
                      TEXT_SHOW(key));
        return NULL;
    }

    struct cache *cache = core->caches[config - core->config->caches];
    if (key.size > KEY_MAX_SIZE) {
        answer_errorf(cache, request, ANSWER_INVALID_KEY, "a key has at most %d bytes, not %zu",
                      KEY_MAX_SIZE, key.size);
        return NULL;
    }
    if (!key_validate(config, cache->types, &params, &error)) {
        answer_errorf(cache, request, ANSWER_INVALID_KEY, "%s", error.message);
        return NULL;
    }
    buffer_clear(&core->folded);
    struct text folded = key_fold(config, key, &params, &core->folded);
    if (core->folded.failed) {
        answer_error(cache, request, ANSWER_OVERLOADED, NULL);
        return NULL;
    }

    uint64_t hash = core_hash(core, key);
    *name = (struct name){key, key, hash, hash};
    if (folded.data != key.data && !text_equal(folded, key))
        *name = (struct name){key, folded, hash, core_hash(core, folded)};
    return cache;
}

static void tell_fleet(struct cache *cache, struct text name, struct request *request)
{
    if (cache->core->in_fleet)
        outbox_add(cache, request->kind == REQUEST_CLEAR, name, request);
    else
        answer_give(request, (struct answer){0}, NULL);
}

static void submit_clear(struct core *core, struct request *request)
{
    struct cache *cache = cache_named(core, request->key);
    if (!cache) {
        answer_errorf(NULL, request, ANSWER_NO_CACHE, "no cache is named '%s'",
                      TEXT_SHOW(request->key));
        return;
    }
    cache->metrics.clears++;
    invalidate_cache(cache, cache->config->origin->double_delete_ms);
    tell_fleet(cache, request->key, request);
}

static void submit_key(struct core *core, struct request *request)
{
    struct name name;
    struct cache *cache = admit(core, request, &name);
    if (cache && request->kind == REQUEST_READ) {
        flight_read(cache, &name, request);
    } else if (cache) {
        cache->metrics.invalidations++;
        invalidate_key(core, name.folded, name.folded_hash,
                       cache->config->origin->double_delete_ms);
        tell_fleet(cache, name.folded, request);
    }
}

void core_route(struct core *core, struct request *request)
{
    request->flight = NULL;
    if (request->kind == REQUEST_CLEAR)
        submit_clear(core, request);
    else
        submit_key(core, request);
}

/* ---- Reloading ---- */

bool core_reload(struct core *core, const struct config *config, int64_t now_ms,
                 struct error *error)
{
    core->now_ms = now_ms;
    return change_is_allowed(core->config, config, error) && catalog_adopt(core, config, error);
}

bool core_is_retiring(const struct core *core)
{
    return core->retired && catalog_is_retiring(core);
}

void core_await_readers(struct core *core)
{
    store_await_readers(core->memory.store);
}

void core_free_retired(struct core *core)
{
    catalog_free_retired(core);
}

/* ---- Events ---- */

void core_submit(struct core *core, struct request *request, int64_t now_ms)
{
    core->now_ms = now_ms;
    list_init(&request->link);
    list_init(&request->deadline_link);
    request->deadline_ms = TIME_NEVER;
    core_route(core, request);
}

void core_batch_done(struct core *core, struct batch *batch, int64_t now_ms)
{
    core->now_ms = now_ms;
    dispatch_done(core, batch);
}

void core_shared_done(struct core *core, struct shared_op *op, int64_t now_ms)
{
    core->now_ms = now_ms;
    op->done(core, op);
}

void core_flag_done(struct core *core, const struct error *failure, int64_t now_ms)
{
    core->now_ms = now_ms;
    flag_written(core, failure);
}

void core_run(struct core *core, int64_t now_ms, struct core_actions *actions)
{
    core->now_ms = now_ms;
    list_init(&actions->batches);
    list_init(&actions->shared_ops);

    timers_fire(&core->timers, core->now_ms);
    outbox_run(core);
    courier_run(core);
    flights_start(core);
    if (core->in_fleet)
        sync_run(core);
    dispatch_run(core, &actions->batches);

    list_splice(&actions->shared_ops, &core->shared_ops);
    actions->flag = flag_run(core);
    actions->nodes = core->roll.is_counted ? core->roll.nodes : 0;
    actions->next_ms = timers_next_ms(&core->timers);
}

/* ---- Looking in ---- */

bool core_is_joining(const struct core *core)
{
    return core->in_fleet && core->caches[0] && core->sync.ended_round == 0;
}

bool core_is_delivering(const struct core *core)
{
    return core->outbox.open > 0 || core->flag.writing != FLAG_LEAVE;
}

void core_visit_metrics(struct core *core, metric_visitor *visit, void *context)
{
    struct store_usage usage = store_usage(core->memory.store);
    struct node_metrics node = core->metrics;
    node.memory_budget_bytes = (uint64_t)core->config->memory_bytes;
    node.memory_used_bytes = usage.bytes;
    node.memory_entries = usage.entries;
    node.memory_evictions = usage.evictions;
    node.fleet_nodes = core->roll.nodes;
    node.undelivered_invalidations = core->outbox.undelivered;
    node.unconfirmed_ms = (uint64_t)MAX(core->now_ms - core->memory.confirmed_ms, 0);
    CORE_EACH_CACHE(cache, core) {
        node.flights += cache->flight_count;
        LIST_EACH(request, &cache->requests, struct request, deadline_link)
            node.waiting_reads += request->flight != NULL;
    }
    struct metric_set set = metric_set_of(METRIC_NODE, NULL, &node);
    visit(context, &set);

    CORE_EACH_CACHE(cache, core) {
        struct cache_metrics own = cache->metrics;
        own.memory_hits = memory_tally(cache, TALLY_HITS);
        own.cache_breaker_open = cache->guard.breaker.is_open;
        filter_measure(cache, &own);
        set = metric_set_of(METRIC_CACHE, cache->config->name, &own);
        visit(context, &set);
    }
    CORE_EACH_ORIGIN(origin, core) {
        struct origin_metrics own = origin->metrics;
        own.breaker_open = origin->guard.breaker.is_open;
        own.concurrency_limit = (uint64_t)origin->guard.limit.value;
        set = metric_set_of(METRIC_ORIGIN, origin->config->name, &own);
        visit(context, &set);
    }
}
