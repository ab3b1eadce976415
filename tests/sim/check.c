/* Judges each answer, each load and each node. */
#include "sim/check.h"

#include "core/node.h"
#include "sim/database.h"

#include <inttypes.h>

enum {
    PROBE_MS = 250,
    MAX_PERIOD_MS = 500,
};

int64_t check_recovery_ms(const struct sim *sim)
{
    int64_t period_ms = MIN(sim->scenario.max_unconfirmed_ms / 4, MAX_PERIOD_MS);
    return PROBE_MS + 2 * period_ms + 2 * sim->scenario.redis_timeout_ms;
}

void check_trouble(struct sim *sim, int64_t length_ms)
{
    sim->troubled_ms = MAX(sim->troubled_ms, sim->now_ms + length_ms + check_recovery_ms(sim));
}

void check_disturb(struct sim *sim, struct row *row, int64_t length_ms)
{
    int64_t end_ms = sim->now_ms + length_ms + 5 * sim->scenario.latency_ms + 5;
    row->disturbed_ms = MAX(row->disturbed_ms, end_ms);
}

/* ---- No stale fill, and invalidation holds ---- */

/* Why a read must not return what an invalidation voided, or NULL if it still may. */
static const char *what_binds(const struct sim *sim, const struct invalidation *change,
                              const struct read *read)
{
    const struct invalidation *sent = change->early ? change->early : change;
    const struct node *node = read->node;
    uint64_t step = read->begun_step, heard_step = sent->heard_steps[node->index];
    bool is_misled = step < node->misled_until_step;
    if (sent->node == node && sent->answered_step && sent->answered_step < step && !sent->lost &&
        (sent->step > node->started_step || !is_misled))
        return "its node had answered";
    if (is_misled)
        return NULL;
    if (heard_step > node->started_step && heard_step < step && !sent->misdirected &&
        !sent->rolled_back)
        return "its node had heard";
    if (!sent->delivered_step || sent->delivered_step > step)
        return NULL;
    if (read->row->cache->consistency == CONSISTENCY_STRICT)
        return "Redis had taken, in a strict cache,";

    int64_t since_ms = read->begun_ms - MAX(sent->delivered_ms, change->sent_ms);
    if (sim->troubled_ms < sent->sent_ms && since_ms > 3 * sim->scenario.latency_ms)
        return "its node should have heard";
    int64_t lag_ms = sim->scenario.replica ? sim->scenario.double_delete_ms : 0;
    if (!read->request.answer.stale &&
        since_ms > sim->scenario.max_unconfirmed_ms + lag_ms + sim->setback_ms)
        return "max_unconfirmed had passed since";
    return NULL;
}

static bool is_fresh(const struct sim *sim, const struct read *read, uint64_t snapshot_step,
                     struct error *error)
{
    for (const struct invalidation *change = sim->invalidations;
         change && change->step > snapshot_step; change = change->older) {
        if (change->row != read->row &&
            !(change->is_clear && change->row->cache == read->row->cache))
            continue;
        if (change->early && read->begun_ms <= change->window_end_ms + sim->setback_ms)
            continue;
        const struct invalidation *sent = change->early ? change->early : change;
        const char *reason = what_binds(sim, change, read);
        if (reason)
            return FAIL(error, "%s the invalidation that n%d was sent at %" PRId64 " ms%s", reason,
                        sent->node->index, sent->sent_ms,
                        change->early ? ", whose window had ended" : "");
    }
    return true;
}

/* ---- ttl is an upper bound ---- */

static bool is_young(const struct sim *sim, const struct read *read, const struct fetch *fetch,
                     struct error *error)
{
    const struct cache_config *cache = read->row->cache;
    const struct answer *answer = &read->request.answer;
    int64_t born_ms = fetch->begun_ms + sim->setback_ms, life_ms = cache->ttl_ms;
    if (answer->stale)
        life_ms += cache->stale_if_error_ms;
    if (answer->status == ANSWER_ABSENT && answer->source != SOURCE_ORIGIN)
        life_ms = cache->absent_ttl_ms;
    if (read->begun_ms - born_ms > life_ms)
        return FAIL(error, "it may live %" PRId64 " ms", life_ms);
    return answer->age_ms >= sim->now_ms - born_ms ||
           FAIL(error, "its age is given as %" PRId64 " ms", answer->age_ms);
}

/* ---- Answers ---- */

void check_deadline(struct sim *sim, const struct node *node, int64_t begun_ms)
{
    if (sim->now_ms > MAX(begun_ms + sim->scenario.deadline_ms, node->paused_until_ms))
        report_violation(sim, "deadline", "n%d was asked at %" PRId64 " ms", node->index, begun_ms);
}

/* Some load of the key must explain the answer. A value names its load, and nil cannot. */
static const struct fetch *explain(struct sim *sim, const struct read *read)
{
    const char *check = "provenance";
    struct error error = {"no load of that key gave it"}, own;
    const struct fetch *newest = NULL;
    for (const struct fetch *fetch = read->row->fetches; fetch; fetch = fetch->older) {
        if (fetch->spelling != read->spelling || !database_gave(sim, fetch, &read->request.answer))
            continue;
        bool fresh = is_fresh(sim, read, fetch->snapshot_step, &own);
        if (fresh && is_young(sim, read, fetch, &own))
            return fetch;
        if (newest)
            continue;
        newest = fetch;
        check = fresh ? "ttl" : "invalidation";
        error_set(&error, "load #%u began at %" PRId64 " ms, and %s", fetch->number,
                  fetch->begun_ms, own.message);
    }
    report_violation(sim, check, "n%d answered a read of %s from %" PRId64 " ms, but %s",
                     read->node->index, read->request.key.data, read->begun_ms, error.message);
}

static const struct version *last_absence(const struct row *row)
{
    const struct version *version = row->version;
    while (version && version->content != CONTENT_ABSENT)
        version = version->older;
    return version;
}

/* A filter's nil is judged as if it were a load from the last moment at which there was no row. */
static const struct version *explain_denial(struct sim *sim, const struct read *read)
{
    const struct version *version = last_absence(read->row);
    struct error error = {"the row has always existed"};
    if (read->row->cache->filter.mode != FILTER_TRUSTED ||
        read->row->cache->consistency == CONSISTENCY_STRICT)
        report_violation(sim, "nil", "a filter that may not answer has answered");
    if (!version || !is_fresh(sim, read, version->replaced_step, &error))
        report_violation(sim, "nil", "n%d's filter denied %s at %" PRId64 " ms, but %s",
                         read->node->index, read->request.key.data, read->begun_ms, error.message);
    report_count(sim, "check", "nil from a filter for a row too new to be heard of",
                 version != read->row->version);
    return version;
}

/* The origin can keep up, so nothing but a fault excuses an error or a stand-in. */
static bool is_service_due(const struct sim *sim, const struct read *read)
{
    return sim->troubled_ms < read->begun_ms && !check_limits_may_refuse(sim) &&
           sim->scenario.query_ms * (sim->row_count * sim->scenario.spellings + 2) <
               sim->scenario.deadline_ms;
}

void check_answer(struct sim *sim, struct read *read)
{
    const struct answer *answer = &read->request.answer;
    bool is_error = answer->status != ANSWER_OK && answer->status != ANSWER_ABSENT;
    bool is_fallback = !is_error && answer->source == SOURCE_FALLBACK;
    TRACE(sim, "n%d answers GET %s from %" PRId64 " ms: %.*s (%s%s)", read->node->index,
          read->request.key.data, read->begun_ms,
          answer->status == ANSWER_ABSENT ? 3 : (int)answer->value.size,
          answer->status == ANSWER_ABSENT ? "nil" : answer->value.data,
          is_error ? "error" : answer_source_name(answer->source), answer->stale ? ", stale" : "");
    report_count(sim, "check", "answer to a read", 1);
    if (read->answered)
        report_violation(sim, "answers", "a read was answered twice");
    check_deadline(sim, read->node, read->begun_ms);

    if (is_error || is_fallback || answer->stale) {
        if (is_service_due(sim, read))
            report_violation(sim, "service", "a read got no fresh answer, with no fault");
        check_disturb(sim, read->row, sim->scenario.deadline_ms);
    }
    if (read->row->cache->consistency == CONSISTENCY_STRICT && !is_error &&
        (is_fallback || answer->source == SOURCE_MEMORY))
        report_violation(sim, "strict", "an answer came from %s",
                         answer_source_name(answer->source));
    if (answer->status == ANSWER_ABSENT && (is_fallback || answer->stale))
        report_violation(sim, "nil", "nil stood in for an error");
    if (!is_error && !is_fallback)
        read->version = answer->source == SOURCE_FILTER ? explain_denial(sim, read)
                                                        : explain(sim, read)->version;
}

/* ---- One load ---- */

/* The least age at which what a load gave may be due for another. */
static int64_t fresh_ms(const struct sim *sim, const struct fetch *fetch)
{
    const struct scenario *scenario = &sim->scenario;
    int64_t life_ms = scenario->ttl_ms * (scenario->refresh_percent ?: 100) / 100;
    if (fetch->state == FETCH_DONE && fetch->version->content == CONTENT_ABSENT)
        life_ms = scenario->absent_ttl_ms;
    return life_ms * (100 - scenario->jitter_percent) / 100 - 2 * scenario->latency_ms - 1;
}

static bool is_repeat(const struct sim *sim, const struct row *row, const struct fetch *last,
                      const struct fetch *fetch, int64_t excused_ms)
{
    return last && last->state != FETCH_FAILED && !last->is_blind &&
           MAX(row->disturbed_ms, excused_ms) < MIN(last->wanted_ms, fetch->wanted_ms) &&
           fetch->begun_ms - last->wanted_ms < fresh_ms(sim, last);
}

static int64_t wanted_since_ms(const struct sim *sim, const struct row *row,
                               const struct fetch *fetch)
{
    LIST_EACH(read, &fetch->node->reads, struct read, link) {
        if (read->row == row && read->spelling == fetch->spelling &&
            sim->scenario.ttl_ms > sim->scenario.duration_ms)
            return read->begun_ms;
    }
    return sim->now_ms - sim->scenario.deadline_ms; /* it may have begun as a refresh */
}

/* In a flood, keys that a filter lacks go straight to the origin. */
static bool may_skip_redis(const struct sim *sim, const struct row *row)
{
    return sim->scenario.flood && last_absence(row);
}

void check_load(struct sim *sim, struct row *row, struct fetch *fetch)
{
    const struct scenario *scenario = &sim->scenario;
    const struct fetch *last = fetch->older;
    fetch->wanted_ms = wanted_since_ms(sim, row, fetch);
    if (scenario->fence)
        return; /* the invalidations of other keys cause loads */
    if (last && last->spelling != fetch->spelling)
        check_disturb(sim, row, 0); /* Redis holds one spelling at a time */
    /* A node that has waited for two loads in vain loads for itself. */
    int64_t rival_ms = last && last->older ? last->older->ended_ms + 2 * scenario->latency_ms : 0;
    if (scenario->shards > 0 && !may_skip_redis(sim, row) &&
        is_repeat(sim, row, last, fetch, MAX(sim->troubled_ms, rival_ms)))
        report_violation(sim, "one-load", "the fleet repeated load #%u of %s", last->number,
                         row->keys[0]);

    while (last && (last->node != fetch->node || last->spelling != fetch->spelling))
        last = last->older;
    if (!is_repeat(sim, row, last, fetch, fetch->node->dropped_ms + scenario->double_delete_ms))
        return;
    bool is_kept = row->cache->consistency != CONSISTENCY_STRICT && !scenario->tiny_memory;
    int64_t good_ms = is_kept ? scenario->max_unconfirmed_ms : 0;
    if (last->state == FETCH_RUNNING)
        good_ms = MIN(scenario->deadline_ms, scenario->max_unconfirmed_ms);
    if (fetch->begun_ms - last->wanted_ms < good_ms)
        report_violation(sim, "one-load", "n%d repeated its load #%u of %s", fetch->node->index,
                         last->number, row->keys[0]);
}

/* ---- Nodes ---- */

void check_node(struct sim *sim, struct node *node)
{
    size_t used_bytes = store_usage(node->core->memory.store).bytes;
    if (used_bytes > (size_t)sim->config->memory_bytes)
        report_violation(sim, "memory", "n%d uses %zu bytes", node->index, used_bytes);
    const struct read *oldest = LIST_FRONT(&node->reads, struct read, link);
    if (oldest)
        check_deadline(sim, node, oldest->begun_ms);
    check_deliveries(sim, node);
}

/* ---- At rest ---- */

const char *check_what_is_left(const struct node *node)
{
    const struct core *core = node->core;
    if (!core || !list_is_empty(&node->reads))
        return "a read is unanswered";
    if (core_is_delivering(core) || !list_is_empty(&node->undelivered))
        return "an invalidation is undelivered";
    if (node->flag && !node->flag_is_stuck)
        return "a flag is left set";
    CORE_EACH_CACHE(cache, core) {
        if (cache->flight_count > 0)
            return "a flight is left";
    }
    if (core->origins[0]->refreshes > 0 || core->origins[0]->metrics.queued_keys > 0)
        return "the origin's queue is not empty";
    if (core->now_ms - core->memory.confirmed_ms > core->config->caches->max_unconfirmed_ms)
        return "a node is unconfirmed";
    return NULL;
}

void check_converged(struct sim *sim, const struct read *read)
{
    if (read->version != read->row->version || read->request.answer.stale)
        report_violation(sim, "convergence", "n%d does not give the last version of %s",
                         read->node->index, read->request.key.data);
}
