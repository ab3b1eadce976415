/* One run from start to end: a storm of traffic and faults, and then the calm after it. */
#include "sim/check.h"
#include "sim/client.h"
#include "sim/database.h"
#include "sim/fault.h"
#include "sim/network.h"
#include "sim/node.h"

enum {
    MAX_SETTLING_MS = 15000,
    MAX_TRIES = 3,
    MAX_STEPS_AT_ONCE = 1000000,
    REDELIVERY_MS = 5000, /* for this long, a failover makes a node send its invalidations again */
    LONG_LIFE_MS = 60000,
};

/* ---- Time ---- */

static void fire(struct timer *timer)
{
    struct event *event = CONTAINER_OF(timer, struct event, timer);
    event->happen(event->sim, event->subject);
}

void sim_after(struct sim *sim, struct event *event, int64_t delay_ms,
               void (*happen)(struct sim *sim, void *subject), void *subject)
{
    event->timer.fire = fire;
    event->sim = sim;
    event->happen = happen;
    event->subject = subject;
    timer_set(&sim->events, &event->timer, time_add(sim->now_ms, MAX(delay_ms, 0)));
}

void sim_cancel(struct sim *sim, struct event *event)
{
    timer_stop(&sim->events, &event->timer);
}

void sim_pass(struct sim *sim, int64_t duration_ms)
{
    int64_t end_ms = sim->now_ms + duration_ms;
    for (int steps = 0; timers_next_ms(&sim->events) <= end_ms; steps++) {
        struct timer *timer = sim->events.root;
        if (timer->due_ms > sim->now_ms)
            steps = 0;
        if (steps > MAX_STEPS_AT_ONCE)
            report_violation(sim, "progress", "events go on, and time stands still");
        sim->now_ms = timer->due_ms;
        timer_stop(&sim->events, timer);
        fire(timer);
    }
    sim->now_ms = end_ms;
}

/* ---- The calm ---- */

static const char *what_is_unsettled(struct sim *sim)
{
    if (sim->open_faults > 0 || sim->now_ms <= sim->troubled_ms)
        return "a fault goes on";
    if (sim->open_writes > 0)
        return "an invalidation has not been accepted";
    EACH_NODE(node, sim) {
        const char *what = check_what_is_left(node);
        if (what)
            return what;
    }
    return NULL;
}

static void settle(struct sim *sim)
{
    int64_t limit_ms = sim->now_ms + MAX_SETTLING_MS;
    for (const char *what; (what = what_is_unsettled(sim)); sim_pass(sim, 20)) {
        if (sim->now_ms > limit_ms)
            report_violation(sim, "convergence", "%s", what);
    }
}

static const struct read *read_and_wait(struct sim *sim, struct node *node, struct row *row,
                                        int spelling)
{
    for (int tries = 1;; tries++) {
        const struct read *read = client_read(sim, node, row, spelling);
        while (!read->answered && sim->now_ms <= read->begun_ms + sim->scenario.deadline_ms)
            sim_pass(sim, 1);
        bool was_refused = !read->version || read->request.answer.stale;
        if (!was_refused || !check_limits_may_refuse(sim) || tries == MAX_TRIES)
            return read;
        sim_pass(sim, sim->scenario.query_timeout_ms);
    }
}

static void read_everything(struct sim *sim)
{
    TRACE(sim, "every node reads every key");
    EACH_ROW(row, sim) {
        for (int spelling = (int)sim->scenario.spellings - 1; spelling >= 0; spelling--) {
            EACH_NODE(node, sim)
                check_converged(sim, read_and_wait(sim, node, row, spelling));
        }
    }
}

/* A failover that loses no clear costs only the entries of its own shard. */
static void check_warmth(struct sim *sim)
{
    int shard = (int)sim_between(sim, 0, sim->scenario.shards - 1);
    /* What a node loaded without a lease is in its memory alone, so one starts afresh. */
    node_crash(sim, sim->nodes, 0);
    sim_pass(sim, REDELIVERY_MS + 2 * check_recovery_ms(sim));
    if (sim->scenario.fence || !network_has_witness_beside(sim, shard) ||
        sim->scenario.skew_ms > REDELIVERY_MS ||
        network_log(sim)->state.last.epoch < sim->top_epoch)
        return;
    read_everything(sim);
    fault_fail_over(sim, shard);
    settle(sim);
    EACH_ROW(row, sim) {
        if (row->version->content == CONTENT_ABSENT ||
            network_shard_of(sim, text_of(row->keys[0])) == shard)
            continue;
        if (read_and_wait(sim, sim->nodes, row, 0)->request.answer.source == SOURCE_ORIGIN)
            report_violation(sim, "warmth", "%s is not on shard %d, and went cold with it",
                             row->keys[0], shard);
        report_count(sim, "check", "entry stayed warm through another shard's failover", 1);
    }
}

static void wind_down(struct sim *sim)
{
    TRACE(sim, "traffic and faults stop");
    sim->is_winding_down = true;
    settle(sim);
    sim_pass(sim, sim->scenario.double_delete_ms + check_recovery_ms(sim));
    read_everything(sim);
    if (sim->scenario.shards > 1 && sim->scenario.ttl_ms >= LONG_LIFE_MS && sim_chance(sim, 25))
        check_warmth(sim);
    settle(sim);
}

void sim_run(const struct plan *plan, uint64_t seed, struct tallies *tallies)
{
    struct sim sim = {.plan = plan, .seed = seed, .random = {random_mix(seed)}, .tallies = tallies};
    sim.scenario = scenario_pick(&plan->fixed, &sim.random);
    if (plan->trace)
        scenario_print(&sim.scenario);
    sim.config = scenario_config(&sim.scenario);
    database_open(&sim);
    network_open(&sim);
    nodes_open(&sim);
    clients_open(&sim);
    faults_begin(&sim);

    sim_pass(&sim, sim.scenario.duration_ms);
    wind_down(&sim);

    nodes_close(&sim);
    network_close(&sim);
    clients_close(&sim);
    database_close(&sim);
    config_free(sim.config);
    free(sim.nodes);
}
