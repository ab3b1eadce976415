#include "sim/fault.h"

#include "sim/check.h"
#include "sim/database.h"
#include "sim/network.h"
#include "sim/node.h"

enum {
    MAX_LEARNING_MS = 500, /* how long a node may take to hear of a new primary */
    MAX_CLOCK_STEP_MS = 200,
};

/* What a fault strikes, and until when. It uses as much of this as it needs. */
struct blow {
    struct node *node;
    struct row *row;
    int shard;
    struct server *server; /* the shard's primary */
    int64_t length_ms, end_ms;
};

static void extend(int64_t *until_ms, const struct blow *blow)
{
    *until_ms = MAX(*until_ms, blow->end_ms);
}

static void lose_windows(struct sim *sim, int64_t length_ms)
{
    sim->windows_lost_ms = MAX(sim->windows_lost_ms, sim->now_ms + length_ms);
    sim->data_lost_ms = MAX(sim->data_lost_ms, sim->now_ms + length_ms);
}

/* ---- The network ---- */

static void delay(struct sim *sim, const struct blow *blow)
{
    extend(&sim->slow_until_ms, blow);
}

static void loss(struct sim *sim, const struct blow *blow)
{
    extend(&sim->lossy_until_ms, blow);
}

static void partition(struct sim *sim, const struct blow *blow)
{
    bool from_all = sim_chance(sim, 40);
    for (int shard = 0; shard < sim->scenario.shards; shard++) {
        if (from_all || shard == blow->shard)
            extend(&blow->node->routes[shard].cut_until_ms, blow);
    }
}

static void cut_log(struct sim *sim, const struct blow *blow)
{
    (void)sim;
    extend(&blow->node->log_cut_until_ms, blow);
}

/* ---- Nodes ---- */

static void crash(struct sim *sim, const struct blow *blow)
{
    struct node *victim = blow->node;
    EACH_NODE(node, sim) { /* one that owes the fleet something is the better victim */
        if (node->core && !list_is_empty(&node->undelivered) && sim_chance(sim, 50))
            victim = node;
    }
    node_crash(sim, victim, blow->length_ms / 4);
}

static void pause_node(struct sim *sim, const struct blow *blow)
{
    (void)sim;
    extend(&blow->node->paused_until_ms, blow);
}

static void break_disk(struct sim *sim, const struct blow *blow)
{
    (void)sim;
    extend(&blow->node->disk_fails_until_ms, blow);
}

/* ---- Redis's data ---- */

static void freeze(struct sim *sim, const struct blow *blow)
{
    (void)sim;
    extend(&blow->server->frozen_until_ms, blow);
}

static void step_clock(struct sim *sim, const struct blow *blow)
{
    /* Kin are fenced by a value's age, which a clock that is set back falsifies. */
    int64_t step_ms =
        sim_between(sim, sim->scenario.fence ? 0 : -MAX_CLOCK_STEP_MS, MAX_CLOCK_STEP_MS);
    blow->server->clock_offset_ms += step_ms;
    sim->setback_ms += MAX(-step_ms, 0);
    lose_windows(sim, 0);
}

static void evict_entry(struct sim *sim, const struct blow *blow)
{
    struct text key = text_of(blow->row->keys[0]);
    struct server *server = sim->primaries[network_shard_of(sim, key)];
    model_entry_evict(model_entry_find(network_model(sim, server), key));
    lose_windows(sim, 0);
}

static void evict_log(struct sim *sim, const struct blow *blow)
{
    (void)blow;
    model_log_evict(network_log(sim));
    lose_windows(sim, 0);
}

static void evict_state(struct sim *sim, const struct blow *blow)
{
    (void)blow;
    model_state_evict(network_log(sim));
    lose_windows(sim, 0);
}

static void evict_witnesses(struct sim *sim, const struct blow *blow)
{
    for (int i = 0; i < SHARED_WITNESSES; i++) {
        if (sim_chance(sim, 70))
            blow->server->model.witnesses[i] = (struct model_witness){0};
    }
}

static void flush(struct sim *sim, const struct blow *blow)
{
    bool all = sim_chance(sim, 50);
    for (int shard = 0; shard < sim->scenario.shards; shard++) {
        if (all || shard == blow->shard)
            model_flush(&sim->primaries[shard]->model);
    }
    lose_windows(sim, 0);
}

static void reshard(struct sim *sim, const struct blow *blow)
{
    int slot = (int)random_below(&sim->random, SIM_SLOTS);
    if (sim->slot_shards[slot] == blow->shard || sim->now_ms < sim->split_until_ms)
        return;
    network_move_slot(sim, slot, blow->shard);
    lose_windows(sim, 0);
}

/* ---- New primaries. Each copies the data now, and takes over later with no more than that. ----
 */

struct takeover {
    struct event event;
    int shard;
    struct server *successor;
    enum takeover_kind {
        TAKEOVER_RESTART,
        TAKEOVER_FAILOVER,
        TAKEOVER_SPLIT
    } kind;
};

static void take_over(struct sim *sim, void *subject)
{
    struct takeover *takeover = subject;
    struct server *old = sim->primaries[takeover->shard];
    bool is_split = takeover->kind == TAKEOVER_SPLIT;
    int64_t length_ms = sim_between(sim, 0, MAX_LEARNING_MS);
    TRACE(sim, "shard %d has a new primary%s", takeover->shard, is_split ? ", and the old" : "");
    sim->primaries[takeover->shard] = takeover->successor;
    if (takeover->kind == TAKEOVER_RESTART) {
        takeover->successor->clock_offset_ms = old->clock_offset_ms;
        takeover->successor->down_until_ms = sim->now_ms + length_ms;
    }
    old->deposed = true;
    old->down_until_ms = is_split ? old->down_until_ms : TIME_NEVER;
    EACH_NODE(node, sim) {
        struct route *route = &node->routes[takeover->shard];
        if (route->server == old && sim_chance(sim, 50))
            route->lagging_until_ms = sim->now_ms + sim_between(sim, 0, length_ms);
    }
    check_trouble(sim, length_ms);
    check_rollback(sim);
    if (is_split)
        sim->split_until_ms = MAX(sim->split_until_ms, sim->troubled_ms);
    lose_windows(sim, is_split ? sim->troubled_ms - sim->now_ms : 0);
    sim->open_faults--;
    free(takeover);
}

static void plan_takeover(struct sim *sim, int shard, enum takeover_kind kind, int64_t lag_ms)
{
    struct takeover *takeover = NEW(struct takeover);
    *takeover =
        (struct takeover){.shard = shard, .successor = network_add_server(sim), .kind = kind};
    model_copy(&takeover->successor->model, &sim->primaries[shard]->model);
    sim->open_faults++;
    sim_after(sim, &takeover->event, lag_ms, take_over, takeover);
}

void fault_fail_over(struct sim *sim, int shard)
{
    plan_takeover(sim, shard, TAKEOVER_FAILOVER, 0);
}

static void fail_over(struct sim *sim, const struct blow *blow)
{
    plan_takeover(sim, blow->shard, TAKEOVER_FAILOVER, blow->length_ms);
}

static void split(struct sim *sim, const struct blow *blow)
{
    plan_takeover(sim, blow->shard, TAKEOVER_SPLIT, blow->length_ms);
}

static void restore_dump(struct sim *sim, const struct blow *blow)
{
    plan_takeover(sim, blow->shard, TAKEOVER_RESTART, 2 * blow->length_ms);
}

/* ---- The origin ---- */

static void slow_origin(struct sim *sim, const struct blow *blow)
{
    extend(&sim->origin_slow_until_ms, blow);
}

static void fail_origin(struct sim *sim, const struct blow *blow)
{
    extend(&sim->origin_down_until_ms, blow);
}

static void hang_origin(struct sim *sim, const struct blow *blow)
{
    sim->origin_hung_until_ms = sim->now_ms + blow->length_ms / 10;
}

static void poison_row(struct sim *sim, const struct blow *blow)
{
    (void)sim;
    extend(&blow->row->poisoned_until_ms, blow);
}

/* ---- The worst day: Redis dies for the rest of the storm, and every node starts cold ---- */

static void black_out(struct sim *sim, void *subject)
{
    (void)subject;
    int64_t length_ms = sim->scenario.duration_ms - sim->now_ms;
    TRACE(sim, "FAULT outage");
    report_count(sim, "fault", "outage", 1);
    check_trouble(sim, length_ms);
    for (int shard = 0; shard < sim->scenario.shards; shard++) {
        struct server *server = sim->primaries[shard];
        server->down_until_ms = sim->now_ms + length_ms;
        network_change_identity(sim, server);
        model_flush(&server->model);
    }
    lose_windows(sim, length_ms);
    EACH_NODE(node, sim) {
        if (node->core)
            node_crash(sim, node, sim_between(sim, 50, 100));
    }
}

/* ---- Choosing ---- */

static const struct fault {
    const char *name;
    void (*strike)(struct sim *sim, const struct blow *blow);
    int min_shards;
} faults[] = {
    {"delay", delay, 1},
    {"loss", loss, 1},
    {"partition", partition, 1},
    {"cut_log", cut_log, 1},
    {"crash", crash, 0},
    {"pause", pause_node, 0},
    {"break_disk", break_disk, 1},
    {"freeze", freeze, 1},
    {"step_clock", step_clock, 1},
    {"evict_entry", evict_entry, 1},
    {"evict_log", evict_log, 1},
    {"evict_state", evict_state, 1},
    {"evict_witnesses", evict_witnesses, 2},
    {"flush", flush, 1},
    {"reshard", reshard, 2},
    {"fail_over", fail_over, 1},
    {"split", split, 1},
    {"restore_dump", restore_dump, 1},
    {"slow_origin", slow_origin, 0},
    {"fail_origin", fail_origin, 0},
    {"hang_origin", hang_origin, 0},
    {"poison_row", poison_row, 0},
};

/* A bit for each row of the table. Returns false if a name is not in it. */
static bool read_names(const char *names, uint64_t *mask)
{
    for (size_t size; *names; names += size + (names[size] == ',')) {
        size_t i = 0;
        size = strcspn(names, ",");
        while (i < COUNT_OF(faults) && !text_is((struct text){names, size}, faults[i].name))
            i++;
        if (i == COUNT_OF(faults))
            return false;
        *mask |= UINT64_C(1) << i;
    }
    return true;
}

bool faults_exist(const char *names)
{
    return read_names(names, &(uint64_t){0});
}

static void strike(struct sim *sim, void *subject)
{
    if (sim->is_winding_down)
        return;
    sim_after(sim, &sim->next_fault, sim_between(sim, 1, 2 * sim->scenario.fault_gap_ms), strike,
              subject);
    int64_t index;
    do
        index = random_below(&sim->random, COUNT_OF(faults));
    while (!(sim->fault_mask >> index & 1));

    struct blow blow = {.node = node_pick(sim)};
    if (!blow.node)
        return;
    blow.row = database_pick(sim);
    blow.shard = (int)random_below(&sim->random, MAX(sim->scenario.shards, 1));
    blow.server = sim->primaries[blow.shard];
    blow.length_ms = sim_between(sim, 1, sim_chance(sim, 70) ? 150 : 800);
    blow.end_ms = sim->now_ms + blow.length_ms;
    TRACE(sim, "FAULT %s (n%d, shard %d, %s, %d ms)", faults[index].name, blow.node->index,
          blow.shard, blow.row->keys[0], (int)blow.length_ms);
    report_count(sim, "fault", faults[index].name, 1);
    check_trouble(sim, blow.length_ms);
    faults[index].strike(sim, &blow);
}

void faults_begin(struct sim *sim)
{
    if (sim->plan->faults)
        read_names(sim->plan->faults, &sim->fault_mask);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (sim_chance(sim, sim->scenario.fault_percent) && !sim->plan->faults)
            sim->fault_mask |= UINT64_C(1) << i;
        if (sim->scenario.shards < faults[i].min_shards)
            sim->fault_mask &= ~(UINT64_C(1) << i);
    }
    if (sim->scenario.outage_ms > 0 && sim->scenario.outage_ms < sim->scenario.duration_ms)
        sim_after(sim, &sim->outage, sim->scenario.outage_ms, black_out, NULL);
    if (sim->fault_mask)
        sim_after(sim, &sim->next_fault, sim_between(sim, 0, sim->scenario.fault_gap_ms), strike,
                  NULL);
}
