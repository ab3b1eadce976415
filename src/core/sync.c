#include "core/sync.h"

#include "core/courier.h"
#include "core/invalidate.h"
#include "core/lease.h"
#include "core/node.h"

#include <stdlib.h>

enum {
    PERIOD_MIN_MS = 10,
    PERIOD_MAX_MS = 500,
    RETRY_MS = 100,
    ROUNDS_IN_TRUST = 4, /* so that a late or lost round does not leave the node unconfirmed */
};

static void round_answered(struct core *core, struct shared_op *op);

static void period_ended(struct timer *timer)
{
    CONTAINER_OF(timer, struct sync, timer)->wanted = true;
}

void sync_init(struct core *core)
{
    core->sync.sender = random_next(&core->random);
    core->sync.timer.fire = period_ended;
}

void sync_configure(struct core *core)
{
    struct sync *sync = &core->sync;
    sync->period_ms = PERIOD_MAX_MS;
    CORE_EACH_CACHE(cache, core)
        sync->period_ms = CLAMP(cache->config->max_unconfirmed_ms / ROUNDS_IN_TRUST, PERIOD_MIN_MS,
                                sync->period_ms);
}

uint64_t sync_request(struct core *core)
{
    core->sync.wanted = true;
    return core->sync.begun_round + 1;
}

/* ---- Learning the state ---- */

static void adopt_generations(struct core *core, const struct state_op *state)
{
    CORE_EACH_CACHE(cache, core) {
        const struct shared_generation *own = cache->asked;
        if (!own)
            continue;
        uint64_t generation = random_mix(state->base ^ random_mix(own->generation));
        uint64_t tag = random_mix(generation ^ cache->config->fingerprint);
        bool is_news = cache->tag && state->op.kind != SHARED_CLEAR;
        if (tag != cache->tag)
            invalidate_cache(cache, cache_bound_window_ms(cache, own->window_ms),
                             is_news ? CAUSE_GENERATION : CAUSE_NONE);
        claim_check(cache, own);
        cache->tag = tag;
    }
}

static void witnesses_written(struct core *core, struct witness_poll *poll)
{
    core->sync.witnesses_due |= poll->failed;
    free(poll);
}

/* A witness vouches only if it was written under its server's present identity. */
static void renew_witnesses(struct core *core, uint64_t clears)
{
    struct witness_poll *poll = malloc(sizeof *poll);
    core->sync.witnesses_due = !poll;
    if (poll)
        witness_write(core, poll, clears, witnesses_written);
}

static void adopt_state(struct core *core, const struct state_op *state)
{
    struct sync *sync = &core->sync;
    /* What was sent before the first good round may have gone to any primary. */
    bool moved = sync->good_round == 0 || state->topology != sync->topology;
    bool new_epoch = state->last.epoch != sync->last.epoch;
    bool rolled_back = state->last.epoch == sync->asked_position.epoch &&
                       state->last.sequence < sync->asked_position.sequence;

    sync->good_round = sync->begun_round;
    sync->last = state->last;
    sync->topology = state->topology;
    sync->topology_changes += moved;
    sync->clustered = state->clustered;
    adopt_generations(core, state);
    /* What was read from a deposed primary may predate invalidations that were already heard. */
    if (moved || new_epoch || rolled_back)
        follow_lose_place(core, moved ? "a Redis primary has changed" : "the log was lost");
    follow_expect(core, state->last, sync->asked_ms);
    outbox_round_succeeded(core, moved, sync->asked_ms);
    if (sync->clustered && (moved || new_epoch || sync->witnesses_due))
        renew_witnesses(core, state->clears);
}

/* ---- Rounds ---- */

static void end_round(struct core *core, bool is_good)
{
    struct sync *sync = &core->sync;
    if (is_good)
        adopt_state(core, &sync->op);
    sync->ended_round = sync->begun_round;
    timer_set(&core->timers, &sync->timer,
              core->now_ms + (is_good ? sync->period_ms : MIN(sync->period_ms, RETRY_MS)));
    courier_round_ended(core, &sync->op);
    lease_confirm_reads(core);
    flights_wake(core);
}

static void repair(struct core *core, bool vouched, uint64_t clears)
{
    struct state_op *state = &core->sync.op;
    state->repair = true;
    state->vouched = vouched;
    state->vouched_clears = clears;
    core_send(core, &state->op, SHARED_SYNC, round_answered);
}

static void witnesses_read(struct core *core, struct witness_poll *poll)
{
    repair(core, !poll->failed && poll->intact, poll->clears);
}

static void round_answered(struct core *core, struct shared_op *op)
{
    struct sync *sync = &core->sync;
    if (op->status != SHARED_REFUSED)
        end_round(core, op->status == SHARED_OK);
    else if (sync->op.clustered)
        witness_read(core, &sync->witnesses, witnesses_read);
    else
        repair(core, false, 0);
}

static void begin_round(struct core *core)
{
    struct sync *sync = &core->sync;
    sync->op = (struct state_op){
        .sender = sync->sender,
        .token = random_next(&core->random),
        .generations = sync->generations,
        .generation_count = core->config->cache_count,
    };
    bool clears = courier_take_clear(core, &sync->op);

    struct shared_generation *own = sync->generations;
    CORE_EACH_CACHE(cache, core) {
        *own = (struct shared_generation){.cache = text_of(cache->config->name),
                                          .claim = cache->claim};
        cache->asked = own++;
    }
    sync->wanted = false;
    sync->begun_round++;
    sync->asked_ms = core->now_ms;
    sync->asked_position = sync->follower.position;
    core_send(core, &sync->op.op, clears ? SHARED_CLEAR : SHARED_SYNC, round_answered);
}

void sync_run(struct core *core)
{
    struct sync *sync = &core->sync;
    bool is_due = (sync->wanted && core->caches[0]) || !list_is_empty(&core->outbox.clears);
    if (is_due && sync->begun_round == sync->ended_round)
        begin_round(core);
    follow_run(core);
}
