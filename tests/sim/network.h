/* Redis as the nodes meet it: its servers, and the way of each operation there and back. */
#pragma once

#include "sim/sim.h"

/* ---- cluster.c: servers, slots, and what each node knows of them ---- */

void network_open(struct sim *sim);
void network_close(struct sim *sim);

/* A server with no data, a new identity and a clock of its own. */
struct server *network_add_server(struct sim *sim);
void network_change_identity(struct sim *sim, struct server *server);
void network_move_slot(struct sim *sim, int slot, int to_shard);

/* The server's model, with its clock brought up to date. */
struct model *network_model(const struct sim *sim, struct server *server);

struct model *network_log(const struct sim *sim);
int network_shard_of(const struct sim *sim, struct text key);
int network_shard_for(const struct sim *sim, const struct shared_op *op);
bool network_has_witness_beside(const struct sim *sim, int shard);

/* Makes a node that has just started look for the primaries, and keep doing so. */
void network_connect(struct sim *sim, struct node *node);

/* A digest of the identities that the node knows; with NULL, of the true ones. */
uint64_t network_topology(const struct sim *sim, const struct node *node);

/* ---- call.c ---- */

void network_send(struct sim *sim, struct node *node, struct shared_op *op);

/* Fails the node's operations at once. Some of them still take effect. */
void network_disconnect(struct sim *sim, struct node *node);

void network_drop_late_calls(struct sim *sim);
