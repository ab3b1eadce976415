#include "base/hash.h"
#include "sim/network.h"
#include "sim/node.h"

enum {
    PROBE_MAX_MS = 250,
    CLOCK_START_MS = 10000000,
};

void network_change_identity(struct sim *sim, struct server *server)
{
    server->model.identity = random_next(&sim->random) | 1;
}

struct server *network_add_server(struct sim *sim)
{
    struct server *server = NEW(struct server);
    server->model.max_records = (size_t)sim->scenario.log_records;
    server->clock_offset_ms = CLOCK_START_MS + sim_between(sim, 0, sim->scenario.skew_ms);
    server->older = sim->servers;
    network_change_identity(sim, server);
    return sim->servers = server;
}

void network_open(struct sim *sim)
{
    list_init(&sim->blocked_calls);
    list_init(&sim->late_calls);
    for (int shard = 0; shard < sim->scenario.shards; shard++)
        sim->primaries[shard] = network_add_server(sim);
    for (int slot = 0; slot < SIM_SLOTS; slot++)
        sim->slot_shards[slot] = slot % (int)MAX(sim->scenario.shards, 1);
}

void network_close(struct sim *sim)
{
    network_drop_late_calls(sim);
    for (struct server *server; (server = sim->servers); free(server)) {
        sim->servers = server->older;
        model_flush(&server->model);
    }
}

struct model *network_model(const struct sim *sim, struct server *server)
{
    server->model.now_ms = sim->now_ms + server->clock_offset_ms;
    return &server->model;
}

/* ---- Slots. Each has one witness. ---- */

static int slot_of(const struct sim *sim, struct text key)
{
    return (int)(hash_text(key, sim->seed) % SIM_SLOTS);
}

struct model *network_log(const struct sim *sim)
{
    return &sim->primaries[sim->slot_shards[sim->scenario.log_slot]]->model;
}

int network_shard_of(const struct sim *sim, struct text key)
{
    return sim->slot_shards[slot_of(sim, key)];
}

int network_shard_for(const struct sim *sim, const struct shared_op *op)
{
    if (op->kind <= SHARED_FILL)
        return network_shard_of(sim, OP_AS(entry_op, op)->key);
    if (op->kind == SHARED_WITNESS)
        return sim->slot_shards[OP_AS(witness_op, op)->index];
    if (op->kind == SHARED_INVALIDATE && OP_AS(invalidate_op, op)->erase)
        return network_shard_of(sim, OP_AS(invalidate_op, op)->keys[0].key);
    return sim->slot_shards[sim->scenario.log_slot];
}

bool network_has_witness_beside(const struct sim *sim, int shard)
{
    for (int slot = 0; slot < SIM_SLOTS; slot++) {
        int owner = sim->slot_shards[slot];
        if (owner != shard && sim->primaries[owner]->model.witnesses[slot].identity)
            return true;
    }
    return false;
}

void network_move_slot(struct sim *sim, int slot, int to_shard)
{
    struct model *from = network_model(sim, sim->primaries[sim->slot_shards[slot]]);
    struct model *to = network_model(sim, sim->primaries[to_shard]);
    VECTOR_EACH(entry, &from->entries, struct model_entry) {
        if (slot_of(sim, blob_text(entry->key)) == slot) {
            model_entry_copy(to, entry);
            model_entry_evict(entry);
        }
    }
    if (slot == sim->scenario.log_slot) {
        model_log_copy(to, from);
        model_log_copy(from, &(struct model){0});
    }
    to->witnesses[slot] = from->witnesses[slot];
    from->witnesses[slot] = (struct model_witness){0};
    sim->slot_shards[slot] = to_shard;
    network_change_identity(sim, sim->primaries[to_shard]);
}

/* ---- What a node knows ---- */

static void learn(struct sim *sim, struct node *node)
{
    for (int shard = 0; shard < sim->scenario.shards; shard++) {
        struct route *route = &node->routes[shard];
        if (route->server != sim->primaries[shard] && sim->now_ms >= route->lagging_until_ms) {
            TRACE(sim, "n%d turns to the primary of shard %d", node->index, shard);
            route->server = sim->primaries[shard];
            route->identity = 0;
        }
        if (sim->now_ms >= MAX(route->cut_until_ms, route->server->down_until_ms))
            route->identity = route->server->model.identity;
    }
}

static void probe(struct sim *sim, void *subject)
{
    struct node *node = subject;
    if (node_postpones(sim, node, &node->probe))
        return;
    learn(sim, node);
    sim_after(sim, &node->probe, sim_between(sim, 1, PROBE_MAX_MS), probe, node);
}

void network_connect(struct sim *sim, struct node *node)
{
    for (int shard = 0; shard < sim->scenario.shards; shard++)
        node->routes[shard].identity = 0;
    probe(sim, node);
}

uint64_t network_topology(const struct sim *sim, const struct node *node)
{
    uint64_t digest = 0;
    for (int shard = 0; shard < sim->scenario.shards; shard++)
        digest += node ? node->routes[shard].identity : sim->primaries[shard]->model.identity;
    return digest;
}
