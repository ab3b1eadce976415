#include "core/core.h"

#include "config/change.h"
#include "core/answer.h"
#include "core/courier.h"
#include "core/node.h"
#include "core/query.h"

#include <stdlib.h>

enum {
    WINDOWS_SHARE = 128, /* of the memory budget */
    WINDOWS_MAX_BYTES = 8 << 20,
    KIN_SHARE = 4, /* of the windows' size, beside them */
};

/* ---- Making and freeing ---- */

static bool init(struct core *core, const struct core_options *options)
{
    const struct config *config = core->config;
    size_t budget = (size_t)config->memory_bytes;
    size_t windows = MIN(budget / WINDOWS_SHARE, WINDOWS_MAX_BYTES), kin = windows / KIN_SHARE;

    list_init(&core->shared_ops);
    list_init(&core->flag.requests);
    list_init(&core->filtered);
    list_init(&core->seats);
    core->flag.is_set = core->in_fleet && options->flag_was_set;
    sync_init(core);
    roll_init(core, options->member, options->nodes);
    bool has_audits = audits_init(&core->audits);
    bool has_outbox = outbox_init(&core->outbox, core->flag.is_set);
    struct error error;
    return has_audits && has_outbox && flights_init(&core->flights) && pins_init(&core->pins) &&
           windows_init(&core->windows, windows) && kin_init(&core->kin, kin) &&
           memory_init(core, budget - windows - kin) && catalog_adopt(core, config, &error);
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

void core_fail_requests(struct core *core)
{
    CORE_EACH_CACHE(cache, core) {
        LIST_EACH(request, &cache->requests, struct request, deadline_link)
            answer_failure(cache, request, ANSWER_UNAVAILABLE, "the node is stopping");
    }
}

void core_destroy(struct core *core)
{
    core_fail_requests(core);
    fail_unsent(core);
    flights_free(core);
    audits_free(core);
    catalog_free_all(core);
    fail_unsent(core);
    seats_free(core);
    outbox_free(core);
    pins_free(&core->pins);
    memory_free(core);
    windows_free(&core->windows);
    kin_free(&core->kin);
    buffer_free(&core->folded);
    free(core);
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
    request->began_us = core->now_us;
    request->deadline_ms = TIME_NEVER;
    core_route(core, request);
}

void core_batch_done(struct core *core, struct batch *batch, int64_t now_ms)
{
    core->now_ms = now_ms;
    dispatch_done(core, batch);
}

void core_batch_waits(struct batch *batch, bool waits)
{
    dispatch_origin_of(batch)->waiting_loaders += waits ? 1 : (size_t)-1;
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

void core_doubt(struct core *core)
{
    core->outbox.doubt = core->in_fleet;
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
    actions->leads_changed = core->leads_changed;
    core->leads_changed = false;
    actions->next_ms = timers_next_ms(&core->timers);
}

/* ---- Looking in ---- */

bool core_is_joining(const struct core *core)
{
    CORE_EACH_CACHE(cache, core) {
        if (cache->queue.is_describing || (core->in_fleet && core->sync.ended_round == 0))
            return true;
    }
    return false;
}

bool core_is_delivering(const struct core *core)
{
    return core->outbox.open > 0 || core->flag.writing != FLAG_LEAVE || seats_are_resigning(core);
}

struct key_survey {
    hot_key_visitor *visit_key;
    expiry_visitor *visit_expiry;
    void *context;
    size_t seen;
    const struct cache *by_slot[CONFIG_MAX_CACHES];
};

static bool survey_key(void *context, struct text key, const void *bytes)
{
    struct key_survey *survey = context;
    const struct stamp *stamp = bytes;
    const struct cache *cache = survey->by_slot[stamp->slot];
    survey->seen++;
    if (!cache || stamp->absent || !stamp_is_current(stamp, memory_gate(cache)))
        return true;
    if (survey->visit_key)
        return survey->visit_key(survey->context, cache->config, key);
    survey->visit_expiry(survey->context, cache->config, (int64_t)stamp->expires_ms);
    return true;
}

static void survey_keys(struct core *core, struct key_survey *survey)
{
    CORE_EACH_CACHE(cache, core)
        survey->by_slot[cache->slot] = cache;
    store_survey(core->memory.store, survey_key, survey);
}

void core_visit_hot_keys(struct core *core, hot_key_visitor *visit, void *context)
{
    survey_keys(core, &(struct key_survey){.visit_key = visit, .context = context});
}

double core_visit_expiries(struct core *core, expiry_visitor *visit, void *context)
{
    struct key_survey survey = {.visit_expiry = visit, .context = context};
    survey_keys(core, &survey);
    size_t entries = store_usage(core->memory.store).entries;
    return survey.seen > 0 && survey.seen < entries ? (double)survey.seen / (double)entries : 1;
}

void core_set_fine_time(struct core *core, int64_t now_us)
{
    core->now_us = now_us;
}

void core_note_hit_time(struct core *core, struct text key, uint64_t time_ns)
{
    struct key_params params;
    const struct cache_config *config = key_route(core->catalog->router, key, &params);
    if (config)
        histogram_add(&core->caches[config - core->config->caches]->metrics.memory_read_ns,
                      time_ns);
}

struct culprits core_culprits(const struct core *core, const char *name, enum symptom symptom)
{
    const struct cache *cache = core_cache_named(core, text_of(name));
    return cache && !cache->config->sensitive ? cache->culprits[symptom] : (struct culprits){0};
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
        LIST_EACH(flight, &cache->flights, struct flight, cache_link)
            symptom_check_pile(flight);
        struct cache_metrics own = cache->metrics;
        own.absent_keys = memory_tally(cache, TALLY_ABSENT_KEYS);
        own.memory_hits = memory_tally(cache, TALLY_HITS);
        own.cache_breaker_open = cache->guard.breaker.is_open;
        filter_measure(cache, &own);
        memory_measure_feed(cache, &own);
        set = metric_set_of(METRIC_CACHE, cache->config->name, &own);
        visit(context, &set);
    }
    CORE_EACH_ORIGIN(origin, core) {
        struct origin_metrics own = origin->metrics;
        seat_measure(core, origin->config, &own);
        own.breaker_open = origin->guard.breaker.is_open;
        own.concurrency_limit = (uint64_t)origin->guard.limit.value;
        set = metric_set_of(METRIC_ORIGIN, origin->config->name, &own);
        visit(context, &set);
    }
}
