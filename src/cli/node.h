/* A blocking connection to the running node that a configuration describes. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"
#include "net/channel.h"
#include "resp/reply.h"

#include <jansson.h>

struct node_link {
    struct channel channel;
    struct buffer out, in;
    size_t taken; /* the last reply's bytes, at the front of `in` */
};

/* Connects and authenticates. Close the link even if this fails. */
bool node_link_open(struct node_link *link, const struct config *config, struct error *error);
void node_link_close(struct node_link *link);

/*
 * Sends a command, and gives its whole reply, which is valid until the next. It fails only if the
 * connection does: an error that the node replies with is a reply.
 */
bool node_link_call(struct node_link *link, const struct text *words, size_t count,
                    struct text *reply, struct error *error);

/* Fetches one of the reports of insight/reports.h. `words` are its name and arguments, then NULL.
 */
json_t *node_fetch_report(const struct config *config, const char *const *words,
                          struct error *error);
