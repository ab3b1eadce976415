#include "core/seat.h"

#include "core/checkpoint.h"
#include "core/node.h"

#include <stdlib.h>

enum {
    LEASE_MS = 2000,
    PERIOD_MAX_MS = 250,
};

struct seat *seat_find(const struct core *core, uint64_t feed)
{
    LIST_EACH(seat, &core->seats, struct seat, link) {
        if (seat->feed == feed)
            return seat;
    }
    return NULL;
}

/* ---- Confirming ---- */

void seats_confirm(struct core *core, uint64_t round)
{
    if (list_is_empty(&core->seats))
        return;
    int64_t all_fed_ms = TIME_NEVER;
    CORE_EACH_CACHE(cache, core) {
        struct gate *gate = memory_gate(cache);
        if (cache->news.complete_ms && cache->news.round <= round) {
            gate->fed_ms = MAX(gate->fed_ms, cache->news.complete_ms);
            cache->news.complete_ms = 0;
        }
        all_fed_ms = MIN(all_fed_ms, gate->fed_ms);
    }
    core->memory.all_fed_ms = all_fed_ms;
}

static void learn(struct seat *seat, struct blob *checkpoint, int64_t complete_ms)
{
    struct core *core = seat->core;
    blob_release(seat->stored);
    seat->stored = blob_retain(checkpoint);
    CORE_EACH_CACHE(cache, core) {
        const struct cache_config *config = cache->config;
        /* A node that lags keeps its earlier goal, or it might never reach any. */
        if (config->origin->feed.id == seat->feed && !cache->news.complete_ms &&
            complete_ms > memory_gate(cache)->fed_ms &&
            checkpoint_covers(checkpoint, config->watch.fingerprint))
            cache->news = (struct feed_news){complete_ms, core->in_fleet ? sync_request(core) : 0};
    }
    /* A node that has just been elected may yet find a gap, however new the checkpoint is. */
    seat->has_begun |= complete_ms >= core->started_ms - (seat->is_leader ? 0 : LEASE_MS / 2);
    if (!core->in_fleet)
        seats_confirm(core, 0);
}

/* ---- The lease ---- */

static void set_leader(struct seat *seat, bool is_leader)
{
    seat->core->leads_changed |= seat->is_leader != is_leader;
    seat->is_leader = is_leader;
}

static void answered(struct core *core, struct shared_op *op)
{
    struct seat *seat = CONTAINER_OF(op, struct seat, op.op);
    const struct feed_op *answer = &seat->op;
    seat->asking = false;
    if (op->status == SHARED_OK) {
        seat->epoch = answer->epoch;
        seat->redis_ms = answer->now_ms;
        seat->answered_ms = core->now_ms;
        set_leader(seat, answer->held);
        int64_t age_ms = answer->now_ms - answer->complete_ms + 1; /* both were rounded down */
        learn(seat, answer->stored, answer->complete_ms ? seat->asked_ms - age_ms : 0);
    } else {
        /* Without Redis a leader carries on, since no other can be elected either. */
        set_leader(seat, seat->is_leader && answer->lease_ms > 0);
        seat->has_begun = true;
    }
    blob_release(answer->checkpoint);
    blob_release(answer->stored);

    int64_t wait_ms = seat->ask_again ? 0 : MIN(core->sync.period_ms, PERIOD_MAX_MS);
    seat->ask_again = false;
    if (seat->is_wanted || seat->is_leader)
        timer_set(&core->timers, &seat->timer, core->now_ms + wait_ms);
}

static void ask(struct timer *timer)
{
    struct seat *seat = CONTAINER_OF(timer, struct seat, timer);
    struct core *core = seat->core;
    bool stands = seat->is_wanted && core->now_ms >= seat->abstain_until_ms;
    seat->op = (struct feed_op){
        .feed = seat->feed,
        .holder = core->sync.sender,
        .token = random_next(&core->random),
        .lease_ms = stands ? LEASE_MS : 0,
        .epoch = seat->epoch,
        .checkpoint = seat->offered,
    };
    /* A moment of Redis's own clock stays true however late the operation takes effect. */
    if (seat->offered && seat->offered_ms)
        seat->op.complete_ms = MAX(seat->redis_ms + seat->offered_ms - seat->answered_ms - 1, 0);
    seat->offered = NULL;
    seat->asking = true;
    seat->asked_ms = core->now_ms;
    core_send(core, &seat->op.op, SHARED_FEED, answered);
}

void seat_ask_soon(struct seat *seat)
{
    struct core *core = seat->core;
    if (!core->in_fleet)
        set_leader(seat, seat->is_wanted);
    else if (seat->asking)
        seat->ask_again = true;
    else if (seat->is_wanted || seat->is_leader)
        timer_set(&core->timers, &seat->timer, core->now_ms);
    else
        timer_stop(&core->timers, &seat->timer);
}

void seat_offer(struct seat *seat, struct blob *checkpoint, int64_t complete_ms)
{
    if (!seat->core->in_fleet) {
        learn(seat, checkpoint, complete_ms);
        return;
    }
    blob_release(seat->offered);
    seat->offered = blob_retain(checkpoint);
    seat->offered_ms = complete_ms;
    seat_ask_soon(seat);
}

bool seats_are_resigning(const struct core *core)
{
    LIST_EACH(seat, &core->seats, struct seat, link) {
        if (!seat->is_wanted && (seat->is_leader || seat->asking))
            return true;
    }
    return false;
}

/* ---- Following the configuration ---- */

bool seats_prepare(struct core *core, const struct config *config)
{
    for (size_t i = 0; i < config->cache_count; i++) {
        uint64_t feed = config->caches[i].origin->feed.id;
        if (!config->caches[i].watch.count || seat_find(core, feed))
            continue;
        struct seat *seat = malloc(sizeof *seat);
        if (!seat)
            return false;
        *seat = (struct seat){.core = core, .feed = feed, .timer.fire = ask};
        list_append(&core->seats, &seat->link);
    }
    return true;
}

void seats_configure(struct core *core)
{
    LIST_EACH(seat, &core->seats, struct seat, link) {
        seat->is_wanted = false;
        CORE_EACH_CACHE(cache, core)
            seat->is_wanted |=
                cache->config->watch.count && cache->config->origin->feed.id == seat->feed;
        seat_ask_soon(seat);
    }
    seats_confirm(core, 0);
}

void seats_free(struct core *core)
{
    LIST_EACH(seat, &core->seats, struct seat, link) {
        blob_release(seat->stored);
        blob_release(seat->offered);
        free(seat);
    }
}

void seat_measure(const struct core *core, const struct origin_config *origin,
                  struct origin_metrics *metrics)
{
    const struct seat *seat = seat_find(core, origin->feed.id);
    if (!seat)
        return;
    metrics->feed_leader = seat->is_leader;
    metrics->feed_gaps = seat->gaps;
    metrics->feed_failures = seat->failures;
}
