/*
 * Takes a client's replies to its socket. For its worker's thread only.
 *
 * A write costs as much as twenty hits. So while misses are frequent, the replies ahead of one are
 * held for it for a moment, and a pipeline is still answered with one write.
 */
#pragma once

#include "server/client.h"

/* Starts the worker's output with what the client has held. */
void sending_begin(struct client *client);

/* Sends or holds that output, ends the worker's read, and leaves it empty for the next client. */
void sending_end(struct client *client);

/* Sends more of what the socket did not take. */
void sending_resume(struct client *client);
