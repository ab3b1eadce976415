/*
 * One lock guards the core. Whichever thread has an event takes it, tells the core, and hands out
 * the core's actions: batches and the flag to crews, operations to the loop thread (loop.h).
 */
#include "engine/engine.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"
#include "core/core.h"
#include "engine/crew.h"
#include "engine/feeds.h"
#include "engine/flag_file.h"
#include "engine/loop.h"
#include "engine/sources.h"
#include "engine/warmer.h"

#include <stdlib.h>
#include <sys/random.h>

enum {
    JOIN_WAIT_MS = 1000,    /* at start, for the first word from Redis and the origins */
    FEED_WAIT_MS = 2000,    /* at start, for feeds to clear their caches */
    DELIVER_WAIT_MS = 2000, /* at the end, for invalidations */
};

struct engine {
    struct config *first_config; /* what only a restart can change is borrowed from this one */
    struct log log;
    const struct origin_loader *loader;
    struct loop *loop;
    struct warmer *warmer;

    /* The flag's one job, which belongs to its crew while it is being written. */
    struct crew *flag_crew;
    struct flag_file flag_file;
    struct list flag_job;
    bool flag_value, flag_ok, flag_found;
    struct error flag_error;

    pthread_mutex_t lock;   /* guards what follows */
    pthread_cond_t changed; /* the core has run */
    struct core *core;
    struct config *config, *retired_config;
    struct sources *sources, *retired_sources;
    struct feeds *feeds;
    uint64_t member;
    uint32_t nodes; /* as last saved */
    bool running;   /* the core's actions are carried out */
};

/* With the lock held. Returns the time for an event. */
static int64_t read_clock_ms(struct engine *engine)
{
    int64_t now_us = clock_now_us();
    core_set_fine_time(engine->core, now_us);
    return now_us / 1000;
}

/* ---- Actions ---- */

/* Returns false if some could not start, and have been handed back to the core as failed. */
static bool start_work(struct engine *engine, struct core_actions *actions, int64_t now_ms)
{
    bool all_started = true;
    LIST_EACH(batch, &actions->batches, struct batch, link) {
        list_remove(&batch->link);
        if (sources_run(engine->sources, batch))
            continue;
        core_batch_done(engine->core, batch, now_ms);
        all_started = false;
    }
    if (actions->leads_changed)
        feeds_wake(engine->feeds);
    if (actions->nodes && actions->nodes != engine->nodes) {
        engine->nodes = actions->nodes;
        flag_file_write_roll(&engine->flag_file, engine->member, engine->nodes);
    }
    if (actions->flag == FLAG_LEAVE)
        return all_started;
    engine->flag_value = actions->flag == FLAG_SET;
    if (crew_post(engine->flag_crew, &engine->flag_job))
        return all_started;
    error_set(&engine->flag_error, "no thread could be started to record that: %m");
    core_flag_done(engine->core, &engine->flag_error, now_ms);
    return false;
}

static void run_and_unlock(struct engine *engine)
{
    bool has_ops = false;
    if (!engine->running)
        core_fail_requests(engine->core); /* the stop waits for loaders, which may be reading */
    for (bool settled = !engine->running; !settled;) {
        struct core_actions actions;
        int64_t now_ms = read_clock_ms(engine);
        core_run(engine->core, now_ms, &actions);
        has_ops |= loop_queue(engine->loop, &actions.shared_ops, actions.next_ms);
        settled = start_work(engine, &actions, now_ms);
    }
    pthread_cond_broadcast(&engine->changed);
    pthread_mutex_unlock(&engine->lock);
    if (has_ops)
        loop_send(engine->loop);
}

/* ---- Events ---- */

void engine_submit(struct engine *engine, struct list *requests)
{
    pthread_mutex_lock(&engine->lock);
    int64_t now_ms = read_clock_ms(engine);
    LIST_EACH(request, requests, struct request, link)
        core_submit(engine->core, request, now_ms);
    pthread_mutex_unlock(&engine->lock);
    list_init(requests);
}

void engine_flush(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    run_and_unlock(engine);
}

void engine_batch_waits(struct engine *engine, struct batch *batch, bool waits)
{
    pthread_mutex_lock(&engine->lock);
    core_batch_waits(batch, waits);
    pthread_mutex_unlock(&engine->lock);
}

void engine_tell_copies(struct engine *engine, const struct copy_event *events, size_t count)
{
    pthread_mutex_lock(&engine->lock);
    int64_t now_ms = clock_now_ms();
    for (size_t i = 0; i < count; i++)
        core_copy_event(engine->core, &events[i], now_ms);
    run_and_unlock(engine);
}

static void ops_done(void *context, struct list *ops)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    int64_t now_ms = read_clock_ms(engine);
    LIST_EACH(op, ops, struct shared_op, link)
        core_shared_done(engine->core, op, now_ms);
    list_init(ops);
    run_and_unlock(engine);
}

static void batch_done(void *context, struct batch *batch)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    core_batch_done(engine->core, batch, read_clock_ms(engine));
    run_and_unlock(engine);
}

static void write_flag(void *context, void **own, struct list *job)
{
    (void)own, (void)job;
    struct engine *engine = context;
    engine->flag_ok = flag_file_write(&engine->flag_file, engine->flag_value, &engine->flag_found,
                                      &engine->flag_error);
}

static void flag_done(void *context, struct list *job)
{
    (void)job;
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    if (engine->flag_found)
        core_doubt(engine->core);
    core_flag_done(engine->core, engine->flag_ok ? NULL : &engine->flag_error, clock_now_ms());
    run_and_unlock(engine);
}

static struct lead_role feed_role(void *context, uint64_t feed)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    struct lead_role role = lead_role(engine->core, feed);
    blob_retain(role.checkpoint);
    pthread_mutex_unlock(&engine->lock);
    return role;
}

static void feed_report(void *context, const struct lead_report *report)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    uint64_t ticket = lead_report(engine->core, report, clock_now_ms());
    run_and_unlock(engine);

    pthread_mutex_lock(&engine->lock);
    while (!lead_is_settled(engine->core, ticket))
        pthread_cond_wait(&engine->changed, &engine->lock);
    pthread_mutex_unlock(&engine->lock);
}

/* ---- Starting and stopping ---- */

/* With the lock held. */
static void wait_while(struct engine *engine, bool (*condition)(const struct core *), int wait_ms)
{
    struct timespec until = clock_timespec(clock_now_ms() + wait_ms);
    while (condition(engine->core) &&
           pthread_cond_timedwait(&engine->changed, &engine->lock, &until) == 0)
        continue;
}

static struct sources *open_sources(struct engine *engine, const struct config *config,
                                    struct error *error)
{
    return sources_open(config, engine->loader, &engine->log, batch_done, engine, error);
}

static struct feeds *open_feeds(struct engine *engine, struct config *config, struct error *error)
{
    struct feed_host host = {feed_role, feed_report, engine};
    return feeds_open(config, engine->feeds, &host, &engine->log, error);
}

/* Each feed's thread takes the lock until it has stopped. */
static void replace_feeds(struct engine *engine, struct feeds *feeds)
{
    pthread_mutex_lock(&engine->lock);
    struct feeds *old = engine->feeds;
    engine->feeds = NULL;
    pthread_mutex_unlock(&engine->lock);
    feeds_close(old);

    pthread_mutex_lock(&engine->lock);
    engine->feeds = feeds;
    feeds_wake(feeds);
    pthread_mutex_unlock(&engine->lock);
}

static bool open_core(struct engine *engine, struct error *error)
{
    const struct config *config = engine->config;
    struct core_options options = {.config = config, .log = engine->log};
    if (getrandom(&options.seed, sizeof options.seed, 0) < 0)
        return FAIL(error, "cannot get random numbers: %m");
    bool doubts = false;
    if (config->redis.hosts.count > 0 &&
        !flag_file_open(&engine->flag_file, config->state_dir, config->has_own_state_dir,
                        &options.flag_was_set, error)) {
        doubts = options.flag_was_set;
        options.flag_was_set = false; /* nothing may count on its staying set */
        log_write(&engine->log, LOG_LEVEL_WARNING,
                  "%s; invalidations that Redis does not take will be errors%s", error->message,
                  doubts ? ", and every cache is cleared in case the last run left any" : "");
    }

    options.member = random_mix(options.seed);
    flag_file_read_roll(&engine->flag_file, &options.member, &options.nodes);
    engine->member = options.member;
    engine->nodes = options.nodes;

    engine->flag_crew =
        crew_create(&(struct crew_work){"sw-flag", write_flag, flag_done, NULL, engine});
    engine->core = core_create(&options, clock_now_ms());
    if (engine->core && doubts)
        core_doubt(engine->core);
    return (engine->flag_crew && engine->core) || FAIL(error, "out of memory");
}

struct engine *engine_start(const struct engine_options *options, struct error *error)
{
    struct engine *engine = malloc(sizeof *engine);
    if (!engine) {
        config_free(options->config);
        error_set(error, "out of memory");
        return NULL;
    }
    *engine = (struct engine){
        .config = options->config,
        .log = options->log,
        .first_config = options->config,
        .loader = options->loader,
        .flag_file.fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    thread_condition_init(&engine->changed);

    if (!(engine->sources = open_sources(engine, engine->config, error)) ||
        !(engine->feeds = open_feeds(engine, engine->config, error)) || !open_core(engine, error) ||
        !(engine->loop = loop_start(engine->config, &engine->log, ops_done, engine, error))) {
        engine_stop(engine);
        return NULL;
    }
    /* Otherwise the first reads would go around Redis, and every node would load for itself. */
    loop_await_redis(engine->loop, JOIN_WAIT_MS);
    pthread_mutex_lock(&engine->lock);
    engine->running = true;
    run_and_unlock(engine);

    pthread_mutex_lock(&engine->lock);
    wait_while(engine, core_is_joining, JOIN_WAIT_MS);
    wait_while(engine, lead_is_starting, FEED_WAIT_MS);
    pthread_mutex_unlock(&engine->lock);
    if (options->warms && !(engine->warmer = warmer_start(engine, engine->config, &engine->log)))
        log_write(&engine->log, LOG_LEVEL_WARNING, "going on without warming: %m");
    return engine;
}

void engine_stop(struct engine *engine)
{
    warmer_stop(engine->warmer);
    replace_feeds(engine, NULL);
    if (engine->loop) {
        pthread_mutex_lock(&engine->lock);
        lead_resign(engine->core, clock_now_ms());
        run_and_unlock(engine);

        pthread_mutex_lock(&engine->lock);
        wait_while(engine, core_is_delivering, DELIVER_WAIT_MS);
        engine->running = false;
        run_and_unlock(engine);
    }
    if (engine->sources)
        sources_interrupt(engine->sources);
    sources_close(engine->sources);
    crew_destroy(engine->flag_crew);
    loop_stop(engine->loop);
    if (engine->core)
        core_destroy(engine->core);
    flag_file_close(&engine->flag_file);
    if (engine->config != engine->first_config)
        config_free(engine->config);
    config_free(engine->first_config);
    pthread_cond_destroy(&engine->changed);
    free(engine);
}

/* ---- Reloading ---- */

bool engine_reload(struct engine *engine, struct config *config, struct error *error)
{
    struct sources *sources = open_sources(engine, config, error);
    struct feeds *feeds = sources ? open_feeds(engine, config, error) : NULL;
    if (!feeds) {
        sources_close(sources);
        return false;
    }
    pthread_mutex_lock(&engine->lock);
    bool ok = core_reload(engine->core, config, clock_now_ms(), error);
    if (ok) {
        engine->retired_config = engine->config;
        engine->retired_sources = engine->sources;
        engine->config = config;
        engine->sources = sources;
    }
    run_and_unlock(engine);
    if (ok) {
        replace_feeds(engine, feeds);
    } else {
        feeds_close(feeds);
        sources_close(sources);
    }
    return ok;
}

void engine_retire(struct engine *engine)
{
    sources_close(engine->retired_sources);
    pthread_mutex_lock(&engine->lock);
    while (core_is_retiring(engine->core))
        pthread_cond_wait(&engine->changed, &engine->lock);
    pthread_mutex_unlock(&engine->lock);

    core_await_readers(engine->core);
    pthread_mutex_lock(&engine->lock);
    core_free_retired(engine->core);
    pthread_mutex_unlock(&engine->lock);
    if (engine->retired_config != engine->first_config)
        config_free(engine->retired_config);
}

/* ---- Readers and metrics ---- */

struct hit_reader *engine_reader_open(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    struct hit_reader *reader = core_reader_open(engine->core);
    pthread_mutex_unlock(&engine->lock);
    return reader;
}

void engine_reader_close(struct engine *engine, struct hit_reader *reader)
{
    pthread_mutex_lock(&engine->lock);
    core_reader_close(engine->core, reader);
    pthread_mutex_unlock(&engine->lock);
}

void engine_note_hit_time(struct engine *engine, struct text key, uint64_t time_ns)
{
    if (pthread_mutex_trylock(&engine->lock) != 0)
        return;
    core_note_hit_time(engine->core, key, time_ns);
    pthread_mutex_unlock(&engine->lock);
}

struct culprits engine_culprits(struct engine *engine, const char *cache, enum symptom symptom)
{
    pthread_mutex_lock(&engine->lock);
    struct culprits culprits = core_culprits(engine->core, cache, symptom);
    pthread_mutex_unlock(&engine->lock);
    return culprits;
}

void engine_visit_metrics(struct engine *engine, metric_visitor *visit, void *context)
{
    engine_flush(engine); /* ages count up to the time that the core was last told */
    pthread_mutex_lock(&engine->lock);
    core_visit_metrics(engine->core, visit, context);
    pthread_mutex_unlock(&engine->lock);
}

double engine_visit_expiries(struct engine *engine, expiry_visitor *visit, void *context)
{
    pthread_mutex_lock(&engine->lock);
    double share = core_visit_expiries(engine->core, visit, context);
    pthread_mutex_unlock(&engine->lock);
    return share;
}

void engine_visit_hot_keys(struct engine *engine, hot_key_visitor *visit, void *context)
{
    pthread_mutex_lock(&engine->lock);
    core_visit_hot_keys(engine->core, visit, context);
    pthread_mutex_unlock(&engine->lock);
}
