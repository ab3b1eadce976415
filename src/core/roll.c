#include "core/roll.h"

#include "core/node.h"

enum {
    PERIOD_MS = 250,
    MEMBERSHIP_MS = 60000, /* a node that cannot reach Redis still uses its share */
    FALL_MS = 10000,
};

static void share(struct core *core)
{
    CORE_EACH_ORIGIN(origin, core)
        rate_change(&origin->guard.fleet_rate, origin->config->fleet_rate / core->roll.nodes,
                    core->now_ms);
}

/*
 * Nodes that start together must not send together, so each waits a random part of its interval. A
 * new member also waits until the others have counted it.
 */
static void stagger(struct core *core)
{
    CORE_EACH_ORIGIN(origin, core) {
        struct rate *rate = &origin->guard.fleet_rate;
        double spent = MIN(rate->per_ms * 1000, 1); /* by its last run, just before it stopped */
        rate->tokens = (double)random_below(&core->random, 1000) / 1000 - spent;
        rate->filled_ms = core->now_ms + (core->roll.is_new ? 2 * PERIOD_MS : 0);
    }
}

static void answered(struct core *core, struct shared_op *op)
{
    struct roll *roll = &core->roll;
    timer_set(&core->timers, &roll->timer, core->now_ms + PERIOD_MS);
    roll->is_counted |= op->status == SHARED_OK;
    if (op->status != SHARED_OK || roll->op.nodes >= roll->nodes)
        roll->lower_since_ms = 0;
    else if (!roll->lower_since_ms)
        roll->lower_since_ms = core->now_ms;

    bool falls = roll->lower_since_ms && core->now_ms - roll->lower_since_ms >= FALL_MS;
    if (op->status == SHARED_OK && (roll->op.nodes > roll->nodes || falls)) {
        roll->nodes = MAX(roll->op.nodes, 1);
        roll->lower_since_ms = 0;
        share(core);
    }
}

static void call(struct timer *timer)
{
    struct core *core = CONTAINER_OF(timer, struct core, roll.timer);
    core_send(core, &core->roll.op.op, SHARED_ROLL, answered);
}

void roll_init(struct core *core, uint64_t member, uint32_t nodes)
{
    struct roll *roll = &core->roll;
    *roll = (struct roll){
        .op = {.member = member, .life_ms = MEMBERSHIP_MS},
        .timer.fire = call,
        .nodes = core->in_fleet ? MAX(nodes, 1) : 1,
        .is_new = nodes == 0,
    };
}

void roll_configure(struct core *core)
{
    struct roll *roll = &core->roll;
    bool is_needed = false;
    CORE_EACH_ORIGIN(origin, core)
        is_needed |= core->in_fleet && origin->config->fleet_rate > 0;
    share(core);
    if (is_needed && !roll->is_called) {
        roll->is_called = true;
        stagger(core);
        timer_set(&core->timers, &roll->timer, core->now_ms);
    }
}
