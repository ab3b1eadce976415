/* The applications: they read, and they write rows and then invalidate, as the manual tells them.
 */
#pragma once

#include "sim/sim.h"

void clients_open(struct sim *sim);
void clients_close(struct sim *sim);

/* The read lasts as long as the run. */
struct read *client_read(struct sim *sim, struct node *node, struct row *row, int spelling);

/* Sends the DEL or SW.CLEAR of an invalidation that has been lost once more. */
void client_repeat(struct sim *sim, const struct invalidation *lost);
