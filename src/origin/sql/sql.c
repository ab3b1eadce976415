/*
 * Loads from a SQL database: keeps each cache's plan, and makes a new one when the schema has
 * moved. `lock` guards the table of plans.
 */
#include "origin/sql/sql.h"

#include "base/clock.h"
#include "origin/kind.h"
#include "origin/replica/replicas.h"
#include "origin/sql/fetch.h"
#include "origin/sql/review.h"
#include "origin/sql/scan.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    /* Some changes leave no mark on a result, such as a new type for a column only compared. */
    PLAN_LIFE_MS = 60000,
    /* One for a stale plan, one for a stale statement, and one for sql_fetch's `seen`. */
    MAX_REPLANS = 3,
};

struct sql_origin {
    struct watchdog *watchdog;
    struct replicas *replicas; /* or NULL */
    pthread_mutex_t lock;
    struct sql_cache {
        struct sql_plan *plan;
        bool is_failing;
    } caches[]; /* as the configuration's */
};

static bool check_query(const struct origin *origin, const struct cache_config *cache,
                        struct error *error)
{
    if (!cache || cache->origin != origin->own || !cache->query)
        return true;
    const struct sql_driver *driver = origin->variant;
    struct arena arena = {0};
    bool valid = sql_query_parse(&(struct sql_query){0}, cache->query, cache, &driver->syntax,
                                 &arena, error);
    arena_free(&arena);
    return valid || FAIL(error, "%s:%d: the %squery of cache '%s' %s", origin->config->file,
                         cache->line, cache->lists ? "filter's " : "", cache->name, error->message);
}

static bool create(struct origin *origin, struct error *error)
{
    const struct config *config = origin->config;
    const struct sql_driver *driver = origin->variant;
    if (!driver->check_url(&origin->own->url, error))
        return FAIL(error, "%s:%d: origin '%s': %s", config->file, origin->own->line,
                    origin->own->name, error->message);
    for (size_t i = 0; i < config->cache_count; i++)
        if (!check_query(origin, &config->caches[i], error) ||
            !check_query(origin, config->caches[i].filter.source, error))
            return false;

    struct sql_origin *sql = calloc(1, sizeof *sql + config->cache_count * sizeof *sql->caches);
    if (!sql)
        return FAIL(error, "out of memory");
    origin->state = sql;
    pthread_mutex_init(&sql->lock, NULL);
    sql->watchdog = watchdog_create();
    if (!sql->watchdog)
        return FAIL(error, "cannot start a thread: %m");
    return origin->own->replicas.count == 0 ||
           (sql->replicas = replicas_create(origin, sql->watchdog, error));
}

static void interrupt(struct origin *origin)
{
    struct sql_origin *sql = origin->state;
    watchdog_interrupt(sql->watchdog);
}

static void destroy(struct origin *origin)
{
    struct sql_origin *sql = origin->state;
    if (!sql)
        return;
    for (size_t i = 0; i < origin->config->cache_count; i++)
        sql_plan_release(sql->caches[i].plan);
    replicas_destroy(sql->replicas);
    watchdog_destroy(sql->watchdog);
    pthread_mutex_destroy(&sql->lock);
    free(sql);
}

struct sql_session *sql_session_of(struct origin_connection *connection)
{
    const struct origin *origin = connection->origin;
    if (origin->kind != &sql_kind)
        return NULL;
    const struct sql_origin *sql = origin->state;
    if (!connection->state)
        connection->state = sql_session_create(origin->variant, &origin->own->url,
                                               origin->own->timeout_ms, sql->watchdog);
    return connection->state;
}

static void close_connection(struct origin_connection *connection)
{
    replica_links_destroy(connection->replicas);
    sql_session_destroy(connection->state);
}

struct job {
    struct origin *origin;
    struct batch *batch;
};

static struct sql_cache *cache_of(const struct job *job)
{
    struct sql_origin *sql = job->origin->state;
    return &sql->caches[job->batch->cache - job->origin->config->caches];
}

static struct sql_plan *borrow_plan(const struct job *job)
{
    struct sql_origin *sql = job->origin->state;
    pthread_mutex_lock(&sql->lock);
    struct sql_plan *plan = cache_of(job)->plan;
    if (plan && clock_now_ms() - plan->made_ms > PLAN_LIFE_MS)
        plan = NULL;
    if (plan)
        plan->owners++;
    pthread_mutex_unlock(&sql->lock);
    return plan;
}

static struct sql_plan *replan(const struct job *job, struct sql_session *session)
{
    const struct cache_config *config = job->batch->cache;
    struct sql_plan *plan = sql_plan_create(session, config);
    if (!plan && !sql_session_is_usable(session))
        return NULL;
    if (plan)
        plan->owners++;

    struct sql_origin *sql = job->origin->state;
    pthread_mutex_lock(&sql->lock);
    struct sql_cache old = *cache_of(job);
    *cache_of(job) = (struct sql_cache){plan, !plan};
    pthread_mutex_unlock(&sql->lock);
    sql_plan_release(old.plan);

    if (!plan && !old.is_failing)
        log_write(&job->origin->log, LOG_LEVEL_ERROR, "cache %s cannot load: %s", config->name,
                  session->error.message);
    if (plan && old.is_failing)
        log_write(&job->origin->log, LOG_LEVEL_INFO, "cache %s loads again", config->name);
    return plan;
}

static bool load_batch(void *context, struct sql_session *session)
{
    const struct job *job = context;
    struct batch *batch = job->batch;
    struct sql_plan *plan = batch->count > 0 ? borrow_plan(job) : NULL;
    uint64_t seen = 0;
    for (int replans = 0;; replans++, plan = NULL) {
        batch->described = plan || (plan = replan(job, session));
        if (!batch->described)
            return false;
        memcpy(batch->types, plan->types, sizeof batch->types);
        batch->max_keys = plan->max_keys;
        batch->fence = plan->fence;
        bool done = batch->count == 0 || sql_fetch(session, plan, batch, &seen);
        sql_plan_release(plan);
        if (done || session->failure != SQL_STALE || replans == MAX_REPLANS)
            return done;
    }
}

static bool scan_page(void *context, struct sql_session *session)
{
    const struct job *job = context;
    return sql_scan(session, job->batch->cache, job->batch->scan);
}

static void report_failure(const struct sql_session *session, struct batch *batch)
{
    batch->status = session->failure == SQL_BROKEN      ? BATCH_UNREACHABLE
                    : session->failure == SQL_TIMED_OUT ? BATCH_TIMED_OUT
                                                        : BATCH_REJECTED;
    batch->error = session->error;
    /* A database's message may quote a parameter or a row. */
    if (batch->cache->sensitive && (batch->described || batch->scan) && *session->code)
        error_set(&batch->error, "the database gave error %s", session->code);
    for (size_t i = 0; i < batch->count; i++) {
        blob_release(batch->loads[i].value);
        batch->loads[i] = (struct load){.key = batch->loads[i].key};
    }
}

static bool run(struct origin_connection *connection, struct sql_session *session,
                struct batch *batch)
{
    struct sql_origin *sql = connection->origin->state;
    struct job job = {connection->origin, batch};
    if (sql->replicas && batch->may_lag && batch->count > 0)
        return replicas_work(sql->replicas, &connection->replicas, session, load_batch, &job,
                             &batch->from_replica);
    return sql_session_work(session, batch->scan ? scan_page : load_batch, &job);
}

static void load(struct origin_connection *connection, struct batch *batch)
{
    struct sql_session *session = sql_session_of(connection);
    if (!session) {
        batch->status = BATCH_REJECTED;
        error_set(&batch->error, "out of memory");
    } else if (!run(connection, session, batch)) {
        report_failure(session, batch);
    }
}

const struct origin_kind_functions sql_kind = {
    .create = create,
    .interrupt = interrupt,
    .destroy = destroy,
    .load = load,
    .close = close_connection,
    .inspect = sql_review,
};
