/*
 * Keeps a node in step with its fleet. In *rounds*, one at a time, it reads the state beside the
 * log: the generations, and where the log ends. A clear is such a round too, so that generations
 * are learnt in order. Between rounds it follows the log (follow.h).
 */
#pragma once

#include "base/timer.h"
#include "config/config.h"
#include "core/follow.h"
#include "core/witness.h"

struct sync {
    uint64_t sender; /* this node's name in the log */
    struct state_op op;
    struct shared_generation generations[CONFIG_MAX_CACHES];
    struct witness_poll witnesses;
    struct timer timer;
    int64_t period_ms;

    uint64_t begun_round, ended_round, good_round;
    bool wanted;
    int64_t asked_ms;
    struct log_position asked_position;

    /* From the last good round. */
    struct log_position last;
    uint64_t topology, topology_changes;
    bool clustered, witnesses_due;

    struct follower follower;
};

void sync_init(struct core *core);
void sync_configure(struct core *core);

/* Asks for a round that begins after now, and returns its number. */
uint64_t sync_request(struct core *core);

void sync_run(struct core *core);
