/*
 * An origin: a database, a service or a loader, behind one blocking interface. It starts no threads
 * but a watchdog, and makes no decisions: the core says what to load and when.
 */
#pragma once

#include "base/log.h"
#include "core/batch.h"

struct origin;

/*
 * One connection. It connects when first used and after a failure. For one thread at a time,
 * which blocks or ignores SIGPIPE.
 */
struct origin_connection;

/* The callback behind ORIGIN_LOADER. It does what origin_load does, for keys that are valid. */
struct origin_loader {
    void (*load)(void *context, struct batch *batch);
    void *context;
    size_t max_keys;
};

/*
 * Prepares the origin for those of `config`'s caches that use it. Does no I/O; fails, with
 * FILE:LINE, if a cache's query cannot be right. `loader` may be NULL for other kinds.
 */
struct origin *origin_create(const struct config *config, const struct origin_config *own,
                             const struct origin_loader *loader, const struct log *log,
                             struct error *error);

/* Makes running and later loads fail at once, as far as they can be interrupted. Any thread. */
void origin_interrupt(struct origin *origin);

void origin_destroy(struct origin *origin); /* after its connections */

struct origin_connection *origin_connection_create(struct origin *origin);
void origin_connection_destroy(struct origin_connection *connection);

/*
 * Runs a batch as one query, and returns within the origin's timeout and a little, whatever the
 * server does. Reads the cache's schema first if that is not known, and keeps keys that fail it
 * out of the query.
 */
void origin_load(struct origin_connection *connection, struct batch *batch);
