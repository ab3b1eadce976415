/* The origin: rows that have versions, and queries that take time and may go wrong. */
#pragma once

#include "sim/sim.h"

void database_open(struct sim *sim);
void database_close(struct sim *sim);

struct row *database_pick(struct sim *sim);

/* For a flood: one that has never existed. */
struct row *database_pick_absent(struct sim *sim);

/* In a flood it may be one of those, which no filter has seen. */
struct row *database_pick_to_write(struct sim *sim);

/* The row of a key in any spelling. */
struct row *database_row(struct sim *sim, struct text key);

/* Updates, inserts or deletes. */
void database_commit(struct sim *sim, struct row *row);

void database_query(struct sim *sim, struct node *node, struct batch *batch);

/* Fails the node's queries at once. */
void database_disconnect(struct sim *sim, struct node *node);

/* Whether an answer is what this load gave. */
bool database_gave(const struct sim *sim, const struct fetch *fetch, const struct answer *answer);
