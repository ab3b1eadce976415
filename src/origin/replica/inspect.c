/* What `seawall check` says of an origin's replicas. It blocks, and only reads. */
#include "origin/replica/replicas.h"

#include "base/clock.h"
#include "origin/kind.h"
#include "origin/replica/link.h"
#include "origin/sql/plan.h"

#include <inttypes.h>
#include <poll.h>

enum {
    POLL_MS = 20,
    LONGEST_WAIT_MS = 5000,
    DAY_MS = 86400000,
};

struct trial {
    const struct origin *origin;
    struct sql_session *primary;
    struct trail trail;
    struct replica_link link;
    enum replica_state state;
    const struct cache_config *cache;
};

static bool measure(void *context, struct sql_session *session)
{
    (void)session;
    struct trial *trial = context;
    /* Any sample that it has applied will do; the caller tells how long that took. */
    trial->state = replica_link_measure(&trial->link, &trial->trail, trial->primary, DAY_MS);
    return trial->state != REPLICA_FAILING;
}

static bool plan_cache(void *context, struct sql_session *session)
{
    const struct trial *trial = context;
    struct sql_plan *plan = sql_plan_create(session, trial->cache);
    bool planned = plan;
    sql_plan_release(plan);
    return planned;
}

static bool plan_caches(struct trial *trial, struct error *error)
{
    const struct config *config = trial->origin->config;
    struct sql_session *session = trial->link.session;
    for (size_t i = 0; i < config->cache_count; i++) {
        const struct cache_config *cache = trial->cache = &config->caches[i];
        if (cache->origin == trial->origin->own && cache->consistency != CONSISTENCY_STRICT &&
            !sql_session_work(session, plan_cache, trial))
            return FAIL(error, "cache %s: %s", cache->name, session->error.message);
    }
    return true;
}

static bool sample(struct trial *trial, struct error *error)
{
    return trail_sample(&trial->trail, trial->primary) ||
           FAIL(error, "the primary's position is unknown: %s", trial->primary->error.message);
}

/* Times how long the replica takes to apply what the primary has now. */
static enum log_level try_replica(struct trial *trial, struct error *finding)
{
    struct sql_session *session = trial->link.session;
    int64_t window_ms = trial->origin->own->double_delete_ms, start_ms = clock_now_ms(), lag_ms;
    if (!sample(trial, finding))
        return LOG_LEVEL_ERROR;
    do {
        if (!sql_session_work(session, measure, trial)) {
            *finding = session->error;
            return LOG_LEVEL_ERROR;
        }
        lag_ms = clock_now_ms() - start_ms;
    } while (trial->state != REPLICA_GOOD && lag_ms < MIN(window_ms, LONGEST_WAIT_MS) &&
             poll(NULL, 0, POLL_MS) <= 0);

    if (trial->state != REPLICA_GOOD) {
        error_set(finding, "it lags by over %" PRId64 "ms, and is used only under double_delete",
                  MIN(window_ms, LONGEST_WAIT_MS));
        return LOG_LEVEL_WARNING;
    }
    error_set(finding, "it caught up within %" PRId64 "ms", lag_ms + 1);
    return plan_caches(trial, finding) ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR;
}

void replicas_inspect(const struct origin *origin, struct sql_session *primary,
                      const struct log *findings)
{
    const struct origin_config *own = origin->own;
    for (size_t i = 0; i < own->replicas.count; i++) {
        const struct url *url = &own->replicas.items[i];
        struct trial trial = {.origin = origin, .primary = primary};
        struct error finding = {"out of memory"};
        enum log_level level = LOG_LEVEL_ERROR;
        trail_init(&trial.trail, own->double_delete_ms);
        trial.link.session =
            sql_session_create(primary->driver, url, own->timeout_ms, primary->watch.watchdog);
        if (trial.link.session) {
            level = try_replica(&trial, &finding);
            sql_session_destroy(trial.link.session);
        }
        log_write(findings, level, "origin %s: replica %s: %s", own->name, url->shown,
                  finding.message);
        trail_free(&trial.trail);
    }
}
