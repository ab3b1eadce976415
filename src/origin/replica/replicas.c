/* `lock` guards `turn`, `cannot_sample` and the table of replicas. */
#include "origin/replica/replicas.h"

#include "base/clock.h"
#include "origin/kind.h"
#include "origin/replica/link.h"

#include <stdlib.h>

enum {
    /* Trying a replica that has frozen costs a read time, so it rests as long as it has failed. */
    SHORTEST_REST_MS = 500,
    LONGEST_REST_MS = 30000,
};

struct replicas {
    const struct origin *origin;
    struct watchdog *watchdog;
    int64_t timeout_ms;
    struct trail trail;

    pthread_mutex_t lock;
    size_t turn;
    bool cannot_sample;
    struct replica {
        enum replica_state state;
        int64_t since_ms;
        int64_t retry_ms; /* unless it is good, it is left alone until then */
    } items[];
};

struct replica_links {
    struct replica_link items[CONFIG_MAX_REPLICAS];
};

/* Half of the time, so that the primary can still answer before the read is late or slow. */
static int64_t share_of_time_ms(const struct origin *origin)
{
    const struct config *config = origin->config;
    int64_t limit_ms = MIN(origin->own->timeout_ms, origin->own->breaker.slow_ms);
    for (size_t i = 0; i < config->cache_count; i++) {
        const struct cache_config *cache = &config->caches[i];
        if (cache->origin == origin->own && cache->consistency != CONSISTENCY_STRICT)
            limit_ms = MIN(limit_ms, cache->deadline_ms);
    }
    return MAX(limit_ms / 2, 1);
}

struct replicas *replicas_create(const struct origin *origin, struct watchdog *watchdog,
                                 struct error *error)
{
    const struct origin_config *own = origin->own;
    const struct sql_driver *driver = origin->variant;
    for (size_t i = 0; i < own->replicas.count; i++) {
        if (!driver->check_url(&own->replicas.items[i], error)) {
            error_set(error, "%s:%d: a replica of origin '%s': %s", origin->config->file, own->line,
                      own->name, error->message);
            return NULL;
        }
    }
    struct replicas *replicas =
        calloc(1, sizeof *replicas + own->replicas.count * sizeof *replicas->items);
    if (!replicas) {
        error_set(error, "out of memory");
        return NULL;
    }
    replicas->origin = origin;
    replicas->watchdog = watchdog;
    replicas->timeout_ms = share_of_time_ms(origin);
    trail_init(&replicas->trail, own->double_delete_ms);
    pthread_mutex_init(&replicas->lock, NULL);
    return replicas;
}

void replicas_destroy(struct replicas *replicas)
{
    if (!replicas)
        return;
    trail_free(&replicas->trail);
    pthread_mutex_destroy(&replicas->lock);
    free(replicas);
}

void replica_links_destroy(struct replica_links *links)
{
    for (size_t i = 0; links && i < COUNT_OF(links->items); i++)
        if (links->items[i].session)
            sql_session_destroy(links->items[i].session);
    free(links);
}

/* ---- Their states ---- */

/* Takes them in turn. One that is not known to be good is tried by one load at a time. */
static bool choose(struct replicas *replicas, size_t *index)
{
    size_t count = replicas->origin->own->replicas.count;
    int64_t now_ms = clock_now_ms();
    bool found = false;
    pthread_mutex_lock(&replicas->lock);
    for (size_t tries = 0; tries < count && !found; tries++) {
        struct replica *replica = &replicas->items[ *index = replicas->turn++ % count];
        found = replica->state == REPLICA_GOOD || now_ms >= replica->retry_ms;
        if (found)
            replica->retry_ms = now_ms + replicas->timeout_ms;
    }
    pthread_mutex_unlock(&replicas->lock);
    return found;
}

static void report(struct replicas *replicas, size_t index, enum replica_state state,
                   const char *cause)
{
    struct replica *replica = &replicas->items[index];
    int64_t now_ms = clock_now_ms();
    pthread_mutex_lock(&replicas->lock);
    bool is_news = state != REPLICA_UNKNOWN && state != replica->state;
    if (is_news)
        *replica = (struct replica){.state = state, .since_ms = now_ms};
    int64_t rest_ms = CLAMP(now_ms - replica->since_ms, SHORTEST_REST_MS, LONGEST_REST_MS);
    replica->retry_ms = now_ms + (state == REPLICA_FAILING ? rest_ms : replicas->trail.period_ms);
    pthread_mutex_unlock(&replicas->lock);

    const struct origin *origin = replicas->origin;
    const char *name = origin->own->name, *shown = origin->own->replicas.items[index].shown;
    if (is_news && state == REPLICA_GOOD)
        log_write(&origin->log, LOG_LEVEL_INFO, "origin %s: replica %s is in use", name, shown);
    else if (is_news)
        log_write(&origin->log, LOG_LEVEL_WARNING, "origin %s: replica %s is not in use: %s", name,
                  shown, cause);
}

/* False if the primary itself is out of reach. */
static bool sample_if_due(struct replicas *replicas, struct sql_session *primary)
{
    if (!trail_claim(&replicas->trail))
        return true;
    bool failed = !trail_sample(&replicas->trail, primary);
    if (failed && primary->failure != SQL_REFUSED && !sql_session_is_usable(primary))
        return false;

    pthread_mutex_lock(&replicas->lock);
    bool is_news = failed && !replicas->cannot_sample;
    replicas->cannot_sample = failed;
    pthread_mutex_unlock(&replicas->lock);
    if (is_news)
        log_write(&replicas->origin->log, LOG_LEVEL_WARNING,
                  "origin %s: no replica is in use, as the primary's position is unknown: %s",
                  replicas->origin->own->name, primary->error.message);
    return true;
}

/* ---- Working ---- */

struct attempt {
    struct replicas *replicas;
    struct sql_session *primary;
    bool (*work)(void *context, struct sql_session *session);
    void *context;

    size_t index;
    struct replica_link *link;
    enum replica_state state;
};

static bool open_link(struct attempt *attempt, struct replica_links **links)
{
    const struct replicas *replicas = attempt->replicas;
    if (!*links && !(*links = calloc(1, sizeof **links)))
        return false;
    struct replica_link *link = attempt->link = &(*links)->items[attempt->index];
    if (!link->session)
        link->session = sql_session_create(attempt->primary->driver,
                                           &replicas->origin->own->replicas.items[attempt->index],
                                           replicas->timeout_ms, replicas->watchdog);
    return link->session;
}

static bool measure_and_work(void *context, struct sql_session *session)
{
    struct attempt *attempt = context;
    struct replicas *replicas = attempt->replicas;
    attempt->state = replica_link_measure(attempt->link, &replicas->trail, attempt->primary,
                                          replicas->origin->own->double_delete_ms);
    if (attempt->state != REPLICA_GOOD)
        return attempt->state != REPLICA_FAILING;
    bool done = attempt->work(attempt->context, session);
    if (done && session->connects != attempt->link->connects)
        attempt->state = REPLICA_UNKNOWN; /* it was finished on a connection with no proof */
    return done;
}

/* The primary's turn, after the replica's has failed. */
static bool fall_back(struct attempt *attempt)
{
    const struct sql_session *session = attempt->link->session;
    bool is_load = attempt->state == REPLICA_GOOD;
    bool is_its_fault =
        !is_load || session->failure == SQL_BROKEN || session->failure == SQL_TIMED_OUT;
    struct error cause = session->error;
    if (is_load && *session->code) /* the message may quote a key or a row */
        error_set(&cause, "a load failed with error %s", session->code);

    if (is_its_fault)
        report(attempt->replicas, attempt->index, REPLICA_FAILING, cause.message);
    bool done = sql_session_work(attempt->primary, attempt->work, attempt->context);
    if (done && !is_its_fault)
        report(attempt->replicas, attempt->index, REPLICA_FAILING, cause.message);
    return done;
}

bool replicas_work(struct replicas *replicas, struct replica_links **links,
                   struct sql_session *primary, bool (*work)(void *, struct sql_session *),
                   void *context, bool *from_replica)
{
    struct attempt attempt = {replicas, primary, work, context, .state = REPLICA_UNKNOWN};
    if (choose(replicas, &attempt.index) && open_link(&attempt, links)) {
        if (!sample_if_due(replicas, primary))
            return false;
        if (!sql_session_work(attempt.link->session, measure_and_work, &attempt))
            return fall_back(&attempt);
        report(replicas, attempt.index, attempt.state, "it lags too far for double_delete");
    }
    *from_replica = attempt.state == REPLICA_GOOD;
    return *from_replica || sql_session_work(primary, work, context);
}
