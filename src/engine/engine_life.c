/* Starts, reloads and stops an engine. One thread at a time calls these. */
#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"
#include "engine/engine_parts.h"
#include "engine/warmer.h"

#include <stdlib.h>
#include <sys/random.h>

enum {
    JOIN_WAIT_MS = 1000,    /* at start, for the first word from Redis and the origins */
    FEED_WAIT_MS = 2000,    /* at start, for feeds to clear their caches */
    DELIVER_WAIT_MS = 2000, /* at the end, for invalidations */
};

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
    return sources_open(config, engine->loader, &engine->log, engine_batch_done, engine, error);
}

static struct feeds *open_feeds(struct engine *engine, struct config *config, struct error *error)
{
    struct feed_host host = {engine_feed_role, engine_feed_report, engine};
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

    engine->flag_crew = crew_create(
        &(struct crew_work){"sw-flag", engine_write_flag, engine_flag_done, NULL, engine});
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
        !(engine->loop =
              loop_start(engine->config, &engine->log, engine_ops_done, engine, error))) {
        engine_stop(engine);
        return NULL;
    }
    /* Otherwise the first reads would go around Redis, and every node would load for itself. */
    loop_await_redis(engine->loop, JOIN_WAIT_MS);
    pthread_mutex_lock(&engine->lock);
    engine->running = true;
    engine_run_and_unlock(engine);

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
        engine_run_and_unlock(engine);

        pthread_mutex_lock(&engine->lock);
        wait_while(engine, core_is_delivering, DELIVER_WAIT_MS);
        engine->running = false;
        engine_run_and_unlock(engine);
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
    engine_run_and_unlock(engine);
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
