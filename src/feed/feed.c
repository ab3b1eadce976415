/* The table of readers, and the feed's thread. `lock` guards the flags and the reader's life. */
#include "feed/feed.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"
#include "feed/lookup.h"
#include "feed/pump.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    PERIOD_MIN_MS = 10,
    PERIOD_MAX_MS = 200,
    PERIODS_IN_TRUST = 5,
    RETRY_FIRST_MS = 25,
    RETRY_DOUBLINGS = 5,
    FAILURES_TO_YIELD = 6,
};

static const struct {
    const struct reader_kind *reader;
    const struct sql_driver *driver;
} kinds[] = {
    [ORIGIN_SQLITE] = {&sqlite_reader, &sqlite_driver},
    [ORIGIN_POSTGRES] = {&postgres_reader, &postgres_driver},
    [ORIGIN_MYSQL] = {&binlog_reader, &mysql_driver},
};

struct feed {
    struct pump pump;
    struct reader_options options;
    struct watchdog *watchdog; /* of the pump's session */
    struct error last_failure;

    pthread_t thread;
    bool started;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool woken, stopping;
};

/* ---- The thread ---- */

/* Waits until it is woken, or with `until_ms`, until then. Returns whether to go on. */
static bool rest(struct feed *feed, int64_t until_ms)
{
    struct timespec until = clock_timespec(until_ms);
    pthread_mutex_lock(&feed->lock);
    while (!feed->stopping && !feed->woken &&
           pthread_cond_timedwait(&feed->changed, &feed->lock, &until) == 0)
        continue;
    feed->woken = false;
    bool goes_on = !feed->stopping;
    pthread_mutex_unlock(&feed->lock);
    return goes_on;
}

/* Returns whether the feed is to go on. */
static bool set_reader(struct feed *feed, void *reader)
{
    pthread_mutex_lock(&feed->lock);
    feed->pump.reader = reader;
    bool goes_on = !feed->stopping;
    pthread_mutex_unlock(&feed->lock);
    return goes_on;
}

/* Follows one stream. Returns false if it failed. */
static bool follow(struct feed *feed)
{
    struct pump *pump = &feed->pump;
    struct error error = {"out of memory"};
    void *reader = pump->kind->create(&feed->options);
    bool ok = reader && set_reader(feed, reader) && pump_run(pump, &error);
    ok |= !set_reader(feed, NULL);
    if (reader)
        pump->kind->destroy(reader);
    if (ok)
        return true;
    if (pump->has_caught_up || strcmp(error.message, feed->last_failure.message) != 0)
        log_write(pump->log, LOG_LEVEL_ERROR, "the feed of origin %s has stopped: %s",
                  pump->origin->name, error.message);
    feed->last_failure = error;
    pump_report(pump, (struct lead_report){.kind = LEAD_FAILED});
    return false;
}

static void *run(void *argument)
{
    struct feed *feed = argument;
    struct pump *pump = &feed->pump;
    unsigned failures = 0;
    for (int64_t next_ms = TIME_NEVER; rest(feed, next_ms);) {
        struct lead_role role = pump->host.role(pump->host.context, pump->origin->feed.id);
        /* Within one term, its own checkpoint is at least as new as the fleet's. */
        if (failures == 0) {
            blob_release(pump->checkpoint);
            pump->checkpoint = blob_retain(role.checkpoint);
        }
        blob_release(role.checkpoint);
        if (!role.is_leader || follow(feed)) {
            failures = 0;
            next_ms = role.is_leader ? clock_now_ms() : TIME_NEVER;
            continue;
        }
        failures = pump->has_caught_up ? 1 : failures + 1;
        if (failures >= FAILURES_TO_YIELD)
            pump_report(pump, (struct lead_report){.kind = LEAD_YIELD});
        next_ms = clock_now_ms() + (RETRY_FIRST_MS << MIN(failures - 1, RETRY_DOUBLINGS));
    }
    return NULL;
}

bool feed_start(struct feed *feed, const struct feed_host *host, struct error *error)
{
    feed->pump.host = *host;
    feed->started = thread_start(&feed->thread, "sw-feed", run, feed);
    return feed->started || FAIL(error, "cannot start a thread: %m");
}

void feed_wake(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->woken = true;
    pthread_cond_signal(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
}

static void stop(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->stopping = true;
    if (feed->pump.reader)
        feed->pump.kind->interrupt(feed->pump.reader);
    pthread_cond_signal(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
    if (feed->watchdog)
        watchdog_interrupt(feed->watchdog);
    pthread_join(feed->thread, NULL);
}

/* ---- Making and freeing ---- */

bool feed_is_used(const struct config *config, const struct origin_config *origin)
{
    for (size_t i = 0; i < config->cache_count; i++) {
        if (config->caches[i].origin == origin && config->caches[i].watch.count > 0)
            return true;
    }
    return false;
}

static bool prepare_lookup(struct feed *feed, const struct config *config, const struct rule *rule,
                           struct error *error)
{
    const struct origin_config *origin = feed->pump.origin;
    const struct sql_driver *driver = kinds[origin->kind].driver;
    if (!lookup_validate(driver, config, rule, error))
        return false;
    if (!feed->watchdog && (feed->watchdog = watchdog_create()))
        feed->pump.session =
            sql_session_create(driver, &origin->url, origin->timeout_ms, feed->watchdog);
    return feed->pump.session || FAIL(error, "out of memory");
}

static bool init(struct feed *feed, const struct config *config, struct error *error)
{
    struct pump *pump = &feed->pump;
    struct changes *changes = &pump->changes;
    const struct origin_config *origin = pump->origin;
    if (!changes_init(changes, config, origin))
        return FAIL(error, "out of memory");
    if (!pump->kind)
        return FAIL(error, "%s:%d: this kind of database has no feed", config->file, origin->line);
    if (!kinds[origin->kind].driver->check_url(&origin->feed.url, error))
        return FAIL(error, "%s:%d: feed: %s", config->file, origin->line, error->message);
    for (const struct rule *rule = changes->rules; rule < changes->rules + changes->rule_count;
         rule++) {
        pump->period_ms = CLAMP(rule->cache->max_unconfirmed_ms / PERIODS_IN_TRUST, PERIOD_MIN_MS,
                                pump->period_ms);
        if (rule->watch->lookup && !prepare_lookup(feed, config, rule, error))
            return false;
    }
    pump->covers = arena_allocate(&changes->arena, changes->rule_count, sizeof *pump->covers);
    pump->fingerprints = arena_allocate(&changes->arena, changes->rule_count, sizeof(uint64_t));
    feed->options = (struct reader_options){
        .origin = origin,
        .url = &origin->feed.url,
        .name = arena_printf(&changes->arena, "seawall_%016" PRIx64,
                             hash_text(text_of(config->namespace), origin->feed.id)),
        .tables = changes->tables,
        .table_count = changes->table_count,
        .sink = changes_sink(changes),
        .log = pump->log,
    };
    return (pump->covers && pump->fingerprints && feed->options.name) ||
           FAIL(error, "out of memory");
}

struct feed *feed_create(const struct config *config, const struct origin_config *origin,
                         const struct log *log, struct error *error)
{
    struct feed *feed = malloc(sizeof *feed);
    if (!feed) {
        error_set(error, "out of memory");
        return NULL;
    }
    *feed = (struct feed){
        .pump = {origin, log, .period_ms = PERIOD_MAX_MS, .kind = kinds[origin->kind].reader},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    thread_condition_init(&feed->changed);
    if (init(feed, config, error))
        return feed;
    feed_destroy(feed);
    return NULL;
}

void feed_destroy(struct feed *feed)
{
    if (!feed)
        return;
    if (feed->started)
        stop(feed);
    if (feed->pump.session)
        sql_session_destroy(feed->pump.session);
    watchdog_destroy(feed->watchdog);
    blob_release(feed->pump.checkpoint);
    changes_free(&feed->pump.changes);
    pthread_cond_destroy(&feed->changed);
    free(feed);
}

/* ---- Checking ---- */

void feed_check(struct feed *feed, const struct reader_findings *findings)
{
    struct pump *pump = &feed->pump;
    void *reader = pump->kind->create(&feed->options);
    if (!reader) {
        findings->add(findings->context, LOG_LEVEL_ERROR, "out of memory", NULL);
        return;
    }
    pump->kind->check(reader, findings);
    pump->kind->destroy(reader);

    for (size_t i = 0; i < pump->changes.rule_count; i++) {
        const struct rule *rule = &pump->changes.rules[i];
        struct error problem;
        if (!rule->watch->lookup || lookup_run(pump->session, &pump->changes, rule, NULL))
            continue;
        error_set(&problem, "the keys query of cache '%s' for table %s fails: %s",
                  rule->cache->name, rule->watch->table, pump->session->error.message);
        findings->add(findings->context, LOG_LEVEL_ERROR, problem.message, NULL);
    }
}
