/*
 * The promises of docs/consistency.md, with their limits and no others. The rest of the simulator
 * tells these functions what happens, and they end the program if it should not have.
 */
#pragma once

#include "sim/sim.h"

/* A DEL or SW.CLEAR that a node was sent, or a commit that came within the window of one. */
struct invalidation {
    struct invalidation *older;
    struct list link; /* in its node's list, until it is delivered */
    struct node *node;
    struct row *row;
    bool is_clear;
    uint64_t serial; /* of its notice in the node's outbox */
    int64_t sent_ms;
    uint64_t step; /* it voids every snapshot from before this */

    const struct invalidation *early; /* for a commit, what was sent before it */
    int64_t window_end_ms;            /* and from when the commit must show */

    uint64_t answered_step, delivered_step; /* 0 until then */
    int64_t delivered_ms;
    bool misdirected; /* a deposed primary may have taken it */
    bool lost;        /* and then its node stopped */
    bool rolled_back; /* Redis may have lost the clear before it was delivered */
    bool recorded;    /* its record has been appended to the log, at this position */
    struct log_position position;
    uint64_t heard_steps[]; /* for each node */
};

/* ---- ledger.c: who knows of which invalidation, and since when ---- */

/* Called just before the node is given it. */
struct invalidation *check_invalidation(struct sim *sim, struct node *node, struct row *row,
                                        bool is_clear);
void check_invalidation_answer(struct sim *sim, struct invalidation *sent,
                               const struct answer *answer);

/* Returns whether double delete is promised to cover the commit that has just happened. */
bool check_late_commit(struct sim *sim, const struct invalidation *early);

/* `sent_step` is 0 for an operation that has already failed. */
void check_op_applied(struct sim *sim, struct node *node, const struct shared_op *op,
                      const struct server *server, uint64_t sent_step);
void check_op_returns(struct sim *sim, struct node *node, const struct shared_op *op);
void check_rollback(struct sim *sim);

void check_node_started(struct sim *sim, struct node *node);
void check_node_event(struct sim *sim, struct node *node);
void check_node_stopped(struct sim *sim, struct node *node);
void check_deliveries(struct sim *sim, struct node *node);

/* ---- check_limits.c: the origin's limits, as the origin sees them ---- */

/* `running` counts the node's queries in flight, with this one. */
void check_query(struct sim *sim, struct node *node, const struct batch *batch, int64_t running);
void check_query_returns(struct sim *sim, struct node *node, const struct batch *batch);
void check_limits_restart(struct sim *sim, struct node *node);
void check_limits_close(struct sim *sim);

/* Whether a limit may rightly turn a read away when nothing is wrong any more. */
bool check_limits_may_refuse(const struct sim *sim);

/* ---- check.c ---- */

/* How long the fleet may take to get over a fault that has ended. */
int64_t check_recovery_ms(const struct sim *sim);

/* A fault has begun. */
void check_trouble(struct sim *sim, int64_t length_ms);

/* Something has happened for which the row may be loaded again. */
void check_disturb(struct sim *sim, struct row *row, int64_t length_ms);

void check_answer(struct sim *sim, struct read *read);
void check_deadline(struct sim *sim, const struct node *node, int64_t begun_ms);
void check_load(struct sim *sim, struct row *row, struct fetch *fetch);

/* After each core_run. */
void check_node(struct sim *sim, struct node *node);

/* What keeps a node from being at rest, or NULL. */
const char *check_what_is_left(const struct node *node);

/* For a read that began when the fleet was at rest. */
void check_converged(struct sim *sim, const struct read *read);
