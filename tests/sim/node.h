/* Does for a core what the engine does: gives it events and the time, and carries out its actions.
 */
#pragma once

#include "sim/sim.h"

void nodes_open(struct sim *sim);
void nodes_close(struct sim *sim);

/* The node starts again by itself, with nothing but its flag. */
void node_crash(struct sim *sim, struct node *node, int64_t down_ms);

static inline bool node_is_awake(const struct sim *sim, const struct node *node)
{
    return node->core && sim->now_ms >= node->paused_until_ms;
}

/* One that is awake, or NULL. */
struct node *node_pick(struct sim *sim);

/* Whether the node is paused. If so, the event that has just happened will again when it is not. */
bool node_postpones(struct sim *sim, const struct node *node, struct event *event);

/* The core has had an event, and will run within this millisecond. */
void node_stir(struct sim *sim, struct node *node);

static inline int64_t node_now_ms(const struct sim *sim, const struct node *node)
{
    return sim->now_ms + node->clock_offset_ms;
}
