/*
 * Counts the fleet's nodes, to share each `fleet_rate` among them. The count rises at once but
 * falls only slowly, since a Redis that has lost the roll learns it again one node at a time.
 */
#pragma once

#include "base/timer.h"
#include "core/shared.h"

struct roll {
    struct roll_op op;
    struct timer timer;
    uint32_t nodes;
    bool is_new, is_called;
    bool is_counted;        /* Redis has answered */
    int64_t lower_since_ms; /* while every answer has been lower than `nodes`; else 0 */
};

/* `nodes` is the count that the node's last run saved, or 0. */
void roll_init(struct core *core, uint64_t member, uint32_t nodes);
void roll_configure(struct core *core);
