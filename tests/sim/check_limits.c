/* The origin's limits hold: connections, the three rates, and the breaker. */
#include "sim/check.h"

#include <inttypes.h>

enum {
    BURST_MS = 20, /* a node that starts may at once send what its rate gives in this time */
};

/* Adds some, and returns how many the last second has had. */
static int64_t meter_add(struct meter *meter, int64_t now_ms, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *VECTOR_ADD(&meter->moments, int64_t) = now_ms;
    const int64_t *moments = (void *)meter->moments.data;
    size_t end = meter->moments.size / sizeof *moments;
    while (meter->first < end && moments[meter->first] <= now_ms - 1000)
        meter->first++;
    return (int64_t)(end - meter->first);
}

static void check_rate(struct sim *sim, const char *name, int64_t limit, int64_t count)
{
    if (limit > 0 && count > limit)
        report_violation(sim, "rate", "%" PRId64 " in a second is over %s", count, name);
    if (limit > 0 && count > limit * 3 / 4)
        report_count(sim, "near", name, 1);
}

static void check_fleet_rate(struct sim *sim, const struct node *node)
{
    const struct scenario *scenario = &sim->scenario;
    int64_t count = meter_add(&sim->queries_sent, sim->now_ms, 1);
    if (scenario->shards == 0 || node->saved_nodes < scenario->nodes)
        sim->miscounted_ms = sim->now_ms;
    /* No node's share is less than one query in a given second. */
    if (scenario->fleet_rate > 0 && sim->now_ms >= sim->miscounted_ms + 1000)
        check_rate(sim, "fleet_rate", MAX(scenario->fleet_rate, scenario->nodes), count);
}

static void check_breaker(struct sim *sim, struct node *node)
{
    if (!sim->scenario.breaker || node->failures < SCENARIO_BREAKER_QUERIES)
        return;
    report_count(sim, "check", "probe through an open breaker", 1);
    if (++node->probes > 1 + (sim->now_ms - node->opened_ms) / SCENARIO_BREAKER_PAUSE_MS)
        report_violation(sim, "breaker", "n%d has sent a dead origin %" PRId64 " more queries",
                         node->index, node->probes);
}

void check_query(struct sim *sim, struct node *node, const struct batch *batch, int64_t running)
{
    if (running > sim->scenario.connections)
        report_violation(sim, "connections", "n%d has %" PRId64 " queries in flight", node->index,
                         running);
    if (batch->count == 0 && !batch->scan)
        return;
    check_rate(sim, "rate", sim->scenario.rate, meter_add(&node->queries_sent, sim->now_ms, 1));
    check_fleet_rate(sim, node);
    if (batch->scan)
        return;
    struct meter *keys = &node->keys_sent[batch->cache - sim->config->caches];
    check_rate(sim, "a cache's rate", sim->scenario.cache_rate,
               meter_add(keys, sim->now_ms, batch->count));
    check_breaker(sim, node);
}

void check_query_returns(struct sim *sim, struct node *node, const struct batch *batch)
{
    sim->origin_has_failed |= batch->status != BATCH_DONE;
    if (batch->count > 0 && batch->status != BATCH_UNREACHABLE)
        node->failures = node->probes = 0;
    else if (batch->count > 0 && ++node->failures == SCENARIO_BREAKER_QUERIES)
        node->opened_ms = sim->now_ms;
}

static void excuse_burst(const struct sim *sim, const struct node *node, struct meter *meter,
                         int64_t rate)
{
    if (rate > 0 && sim->now_ms - node->stopped_ms <= MAX(BURST_MS, 1000 / rate))
        meter->first = meter->moments.size / sizeof(int64_t);
}

void check_limits_restart(struct sim *sim, struct node *node)
{
    node->failures = node->probes = 0;
    excuse_burst(sim, node, &node->queries_sent, sim->scenario.rate);
    for (size_t i = 0; i < SCENARIO_CACHES; i++)
        excuse_burst(sim, node, &node->keys_sent[i], sim->scenario.cache_rate);
}

void check_limits_close(struct sim *sim)
{
    buffer_free(&sim->queries_sent.moments);
    EACH_NODE(node, sim) {
        buffer_free(&node->queries_sent.moments);
        for (size_t i = 0; i < SCENARIO_CACHES; i++)
            buffer_free(&node->keys_sent[i].moments);
    }
}

bool check_limits_may_refuse(const struct sim *sim)
{
    const struct scenario *scenario = &sim->scenario;
    return scenario->rate || scenario->fleet_rate || scenario->cache_rate || scenario->flood ||
           (scenario->breaker && sim->origin_has_failed);
}
