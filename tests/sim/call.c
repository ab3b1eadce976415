/*
 * An operation's way to its server and back. Each leg takes its own time, so operations overtake
 * each other. One that fails on its way there may leave a copy, which takes effect late.
 */
#include "sim/check.h"
#include "sim/network.h"
#include "sim/node.h"

enum {
    FOLLOW_BLOCK_MS = 100,
    LOSS_PERCENT = 35,
};

struct call {
    struct event event;
    struct list link, blocked_link;
    struct node *node;
    struct shared_op *op;
    int shard;
    struct server *server;
    uint64_t identity; /* a connection does not outlast it */
    uint64_t sent_step;
    int64_t timeout_ms;
    bool arrived, may_block;
};

struct late_call {
    struct call call;
    struct shared_generation generations[SCENARIO_CACHES];
    union {
        struct shared_op op;
        struct entry_op entry;
        struct invalidate_op invalidate;
        struct state_op state;
        struct witness_op witness;
        struct roll_op roll;
    };
    struct buffer keys, blobs; /* what the operation points to */
};

static int64_t leg_ms(struct sim *sim)
{
    bool is_slow = sim->now_ms < sim->slow_until_ms && sim_chance(sim, 50);
    return sim_between(sim, 0, is_slow ? sim->scenario.redis_timeout_ms : sim->scenario.latency_ms);
}

/* ---- At the server ---- */

static bool is_served(const struct sim *sim, const struct call *call)
{
    return sim->now_ms >= call->server->down_until_ms &&
           call->identity == call->server->model.identity &&
           call->shard == network_shard_for(sim, call->op);
}

static void arrive(struct sim *sim, void *subject);

static void apply(struct sim *sim, struct call *call, const char *fate)
{
    model_apply(network_model(sim, call->server), call->op);
    check_op_applied(sim, call->node, call->op, call->server, call->sent_step);
    if (call->op->kind == SHARED_FOLLOW)
        return;
    report_op(sim, call->node, call->op,
              call->server->deposed ? "runs on a deposed primary" : fate);
    if (call->op->kind < SHARED_INVALIDATE)
        return;
    LIST_EACH(blocked, &sim->blocked_calls, struct call, blocked_link) {
        const struct follow_op *follow = OP_AS(follow_op, blocked->op);
        if (blocked->server == call->server &&
            memcmp(&follow->after, &call->server->model.state.last, sizeof follow->after) != 0)
            sim_after(sim, &blocked->event, 0, arrive, blocked);
    }
}

/* ---- Late copies ---- */

static struct text keep_text(struct late_call *late, struct text text)
{
    struct blob *copy = must(blob_copy(text.size ? text : TEXT("")));
    *VECTOR_ADD(&late->blobs, struct blob *) = copy;
    return blob_text(copy);
}

static void copy_op(struct late_call *late, const struct shared_op *op)
{
    if (op->kind <= SHARED_FILL) {
        late->entry = *OP_AS(entry_op, op);
        late->entry.key = keep_text(late, late->entry.key);
        late->entry.spelling = keep_text(late, late->entry.spelling);
        *VECTOR_ADD(&late->blobs, struct blob *) = blob_retain(late->entry.value.bytes);
    } else if (op->kind == SHARED_INVALIDATE) {
        late->invalidate = *OP_AS(invalidate_op, op);
        for (size_t i = 0; i < late->invalidate.count; i++) {
            struct shared_key key = late->invalidate.keys[i];
            key.key = keep_text(late, key.key);
            *VECTOR_ADD(&late->keys, struct shared_key) = key;
        }
        late->invalidate.keys = (void *)late->keys.data;
    } else if (op->kind == SHARED_WITNESS) {
        late->witness = *OP_AS(witness_op, op);
    } else if (op->kind == SHARED_ROLL) {
        late->roll = *OP_AS(roll_op, op);
    } else {
        late->state = *OP_AS(state_op, op);
        late->state.cache = keep_text(late, late->state.cache);
        late->state.generations =
            memcpy(late->generations, late->state.generations, sizeof late->generations);
    }
}

static void free_late(struct sim *sim, struct late_call *late)
{
    sim_cancel(sim, &late->call.event);
    list_remove(&late->call.link);
    VECTOR_EACH(blob, &late->blobs, struct blob *)
        blob_release(*blob);
    buffer_free(&late->blobs);
    buffer_free(&late->keys);
    free(late);
}

static void arrive_late(struct sim *sim, void *subject)
{
    struct late_call *late = subject;
    if (is_served(sim, &late->call)) {
        TALLY(sim, "failed operation applied late");
        apply(sim, &late->call, "runs late");
    }
    free_late(sim, late);
}

static void leave_copy(struct sim *sim, const struct call *call, int64_t delay_ms)
{
    if (call->op->kind == SHARED_GET || call->op->kind == SHARED_FOLLOW)
        return;
    struct late_call *late = NEW(struct late_call);
    copy_op(late, call->op);
    late->call = *call;
    late->call.event = (struct event){0};
    late->call.op = &late->op;
    late->call.sent_step = 0;
    list_append(&sim->late_calls, &late->call.link);
    check_trouble(sim, delay_ms);
    sim_after(sim, &late->call.event, delay_ms, arrive_late, late);
}

void network_drop_late_calls(struct sim *sim)
{
    LIST_EACH(late, &sim->late_calls, struct late_call, call.link)
        free_late(sim, late);
}

/* ---- Back at the node ---- */

static void hand_back(struct sim *sim, struct call *call)
{
    struct node *node = call->node;
    struct shared_op *op = call->op;
    struct route *route = &node->routes[call->shard];
    if (route->server != call->server || route->identity != call->identity)
        op->status = SHARED_FAILED;
    if (op->kind == SHARED_SYNC || op->kind == SHARED_CLEAR) {
        OP_AS(state_op, op)->clustered = sim->scenario.shards > 1;
        OP_AS(state_op, op)->topology = network_topology(sim, node);
    }
    if (op->kind == SHARED_GET)
        OP_AS(entry_op, op)->topology = network_topology(sim, node);
    sim_cancel(sim, &call->event);
    list_remove(&call->link);
    list_remove(&call->blocked_link);
    free(call);

    report_op(sim, node, op, "returns");
    check_op_returns(sim, node, op);
    core_shared_done(node->core, op, node_now_ms(sim, node));
    node_stir(sim, node);
}

static void come_back(struct sim *sim, void *subject)
{
    struct call *call = subject;
    if (!node_postpones(sim, call->node, &call->event))
        hand_back(sim, call);
}

static void fail(struct sim *sim, struct call *call)
{
    call->op->status = SHARED_FAILED;
    call->arrived = true;
    /* A node that knows the connection to be down does not wait for the timeout. */
    sim_after(sim, &call->event, sim_chance(sim, 50) ? 1 : call->timeout_ms - sim->now_ms,
              come_back, call);
}

/* ---- On the way ---- */

static bool is_lost(struct sim *sim, const struct call *call)
{
    const struct node *node = call->node;
    return sim->now_ms < node->routes[call->shard].cut_until_ms ||
           (call->op->kind == SHARED_FOLLOW && sim->now_ms < node->log_cut_until_ms) ||
           (sim->now_ms < sim->lossy_until_ms && sim_chance(sim, LOSS_PERCENT));
}

static void arrive(struct sim *sim, void *subject)
{
    struct call *call = subject;
    struct shared_op *op = call->op;
    struct route *route = &call->node->routes[call->shard];
    int64_t thaw_ms = call->server->frozen_until_ms - sim->now_ms;
    list_remove(&call->blocked_link);
    if (!is_served(sim, call) || thaw_ms > 0 || is_lost(sim, call)) {
        if (thaw_ms > 0 || sim_chance(sim, 50))
            leave_copy(sim, call, thaw_ms > 0 ? thaw_ms : sim_between(sim, 0, 300));
        fail(sim, call);
        return;
    }

    call->arrived = true;
    if (route->server == call->server)
        route->identity = call->identity;
    apply(sim, call, "runs");
    if (op->kind == SHARED_FOLLOW) {
        struct follow_op *follow = OP_AS(follow_op, op);
        if (follow->count == 0 && call->may_block) {
            call->may_block = false;
            list_append(&sim->blocked_calls, &call->blocked_link);
            sim_after(sim, &call->event, FOLLOW_BLOCK_MS, arrive, call);
            return;
        }
        if (follow->count > 1 && sim->now_ms < sim->slow_until_ms)
            follow->count = (size_t)sim_between(sim, 1, (int64_t)follow->count);
    }
    if (is_lost(sim, call)) {
        TALLY(sim, "reply lost");
        fail(sim, call);
    } else {
        sim_after(sim, &call->event, leg_ms(sim), come_back, call);
    }
}

void network_send(struct sim *sim, struct node *node, struct shared_op *op)
{
    struct call *call = NEW(struct call);
    call->node = node;
    call->op = op;
    call->shard = network_shard_for(sim, op);
    call->server = node->routes[call->shard].server;
    call->identity = call->server->model.identity;
    call->sent_step = sim_stamp(sim);
    call->timeout_ms = sim->now_ms + sim->scenario.redis_timeout_ms;
    call->may_block = true;
    list_init(&call->blocked_link);
    list_append(&node->calls, &call->link);
    sim_after(sim, &call->event, leg_ms(sim), arrive, call);
}

void network_disconnect(struct sim *sim, struct node *node)
{
    sim_cancel(sim, &node->probe);
    LIST_EACH(call, &node->calls, struct call, link) {
        if (!call->arrived && sim_chance(sim, 50))
            leave_copy(sim, call, leg_ms(sim));
        call->op->status = SHARED_FAILED;
        hand_back(sim, call);
    }
}
