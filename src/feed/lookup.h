/* Runs the `keys` queries of `watch`, on a session of the feed's own. */
#pragma once

#include "feed/changes.h"
#include "origin/sql/session.h"

/* Whether the rule's query can be right, with no I/O. The error begins FILE:LINE. */
bool lookup_validate(const struct sql_driver *driver, const struct config *config,
                     const struct rule *rule, struct error *error);

/*
 * Adds to `keys`, as items, the keys that the rule's committed rows affect; with no such rows it
 * only tries the query's shape. Failure leaves its cause in the session.
 */
bool lookup_run(struct sql_session *session, struct changes *changes, const struct rule *rule,
                struct buffer *keys);
