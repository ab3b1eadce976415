#include "sim/node.h"

#include "sim/check.h"
#include "sim/database.h"
#include "sim/network.h"

enum {
    FLAG_WRITE_MAX_MS = 8,
    MIN_UPTIME_MS = 4000000, /* a machine's clock, when its node first starts */
};

bool node_postpones(struct sim *sim, const struct node *node, struct event *event)
{
    if (sim->now_ms >= node->paused_until_ms)
        return false;
    sim_after(sim, event, node->paused_until_ms - sim->now_ms, event->happen, event->subject);
    return true;
}

struct node *node_pick(struct sim *sim)
{
    struct node *node = &sim->nodes[random_below(&sim->random, sim->scenario.nodes)];
    return node_is_awake(sim, node) ? node : NULL;
}

static void flag_written(struct sim *sim, void *subject)
{
    struct node *node = subject;
    if (node_postpones(sim, node, &node->flag_written))
        return;
    bool failed = sim->now_ms < node->disk_fails_until_ms, sets = node->flag_writing == FLAG_SET;
    TRACE(sim, "n%d %s its flag%s", node->index, sets ? "sets" : "unsets",
          failed ? " in vain" : "");
    if (!failed)
        node->flag = sets;
    node->flag_is_stuck = failed && node->flag;
    node->flag_writing = FLAG_LEAVE;
    report_count(sim, "path", "flag set", sets && !failed);
    core_flag_done(node->core, failed ? &(struct error){"the disk failed"} : NULL,
                   node_now_ms(sim, node));
    node_stir(sim, node);
}

static void run(struct sim *sim, void *subject)
{
    struct node *node = subject;
    if (node_postpones(sim, node, &node->run))
        return;
    struct core_actions actions;
    core_run(node->core, node_now_ms(sim, node), &actions);
    check_node(sim, node);
    if (actions.nodes)
        node->saved_nodes = actions.nodes;
    LIST_EACH(batch, &actions.batches, struct batch, link)
        database_query(sim, node, batch);
    LIST_EACH(op, &actions.shared_ops, struct shared_op, link)
        network_send(sim, node, op);
    if (actions.flag != FLAG_LEAVE) {
        node->flag_writing = actions.flag;
        sim_after(sim, &node->flag_written, sim_between(sim, 0, FLAG_WRITE_MAX_MS), flag_written,
                  node);
    }
    if (actions.next_ms != TIME_NEVER)
        sim_after(sim, &node->run, actions.next_ms - node_now_ms(sim, node), run, node);
}

void node_stir(struct sim *sim, struct node *node)
{
    check_node_event(sim, node);
    sim_after(sim, &node->run, 0, run, node);
}

/* ---- Starting and stopping ---- */

static void trace_log(void *context, enum log_level level, const char *line)
{
    (void)level;
    const struct node *node = context;
    report_trace(node->run.sim, "n%d logs: %s", node->index, line);
}

static void start(struct sim *sim, void *subject)
{
    struct node *node = subject;
    TRACE(sim, "n%d starts%s", node->index, node->flag ? " with its flag set" : "");
    struct core_options options = {
        .config = sim->config,
        .log = {sim->plan->trace ? trace_log : NULL, node},
        .seed = random_next(&sim->random),
        .flag_was_set = node->flag,
        .member = (uint64_t)node->index + 1,
        .nodes = node->saved_nodes,
    };
    node->core = must(core_create(&options, node_now_ms(sim, node)));
    node->reader = must(core_reader_open(node->core));
    node->flag_is_stuck = false;
    memset(node->knows_fence, 0, sizeof node->knows_fence);
    check_node_started(sim, node);
    check_limits_restart(sim, node);
    network_connect(sim, node);
    node_stir(sim, node);
}

static void count_metrics(void *context, const struct metric_set *set)
{
    for (unsigned i = 0; i < set->count; i++) {
        if (set->metrics[i].kind == METRIC_COUNTER)
            report_count(context, "core", set->metrics[i].name, metric_value(set, i));
    }
}

/* The core is taken apart in good order, so that a leak shows, but nothing of that gets out. */
static void stop(struct sim *sim, struct node *node)
{
    core_visit_metrics(node->core, count_metrics, sim);
    node->crashing = true;
    if (node->flag_writing != FLAG_LEAVE && sim_chance(sim, 50))
        node->flag = node->flag_writing == FLAG_SET;
    node->flag_writing = FLAG_LEAVE;
    network_disconnect(sim, node);
    database_disconnect(sim, node);
    core_destroy(node->core);
    sim_cancel(sim, &node->run);
    sim_cancel(sim, &node->flag_written);
    node->core = NULL;
    node->stopped_ms = sim->now_ms;
    node->crashing = false;
    node->paused_until_ms = 0;
    check_node_stopped(sim, node);
}

void node_crash(struct sim *sim, struct node *node, int64_t down_ms)
{
    TRACE(sim, "n%d crashes", node->index);
    stop(sim, node);
    sim_after(sim, &node->restart, down_ms, start, node);
}

void nodes_open(struct sim *sim)
{
    sim->nodes = must(calloc((size_t)sim->scenario.nodes, sizeof *sim->nodes));
    EACH_NODE(node, sim) {
        node->index = (int)(node - sim->nodes);
        node->clock_offset_ms = MIN_UPTIME_MS + sim_between(sim, 0, sim->scenario.skew_ms);
        list_init(&node->calls);
        list_init(&node->queries);
        list_init(&node->reads);
        list_init(&node->undelivered);
        start(sim, node);
    }
}

void nodes_close(struct sim *sim)
{
    EACH_NODE(node, sim)
        stop(sim, node);
    check_limits_close(sim);
}
