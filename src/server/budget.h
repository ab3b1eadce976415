/*
 * What all clients together may hold: `client_memory` of buffers, and the descriptors that the
 * origins and Redis do not need.
 *
 * Each worker counts its own clients' bytes. While the node is over its budget, each worker that is
 * over an equal share closes its largest client, so one within its share loses none.
 */
#pragma once

#include "server/shared.h"

/* For the client's worker, between turns. It may end this client or others, but frees none. */
void budget_charge(struct client *client);
void budget_release(struct client *client);

/* For a worker that another has woken. */
void budget_enforce(struct worker *worker);

/* Takes all the descriptors allowed, and returns how many of them are for clients. */
size_t budget_plan_descriptors(const struct config *config);

/* Any thread. Whether there is one for a client, or for a client's own connection to Redis. */
bool budget_has_descriptor(const struct server *server);
