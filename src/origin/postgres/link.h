/* Opens a connection to PostgreSQL. Any thread. */
#pragma once

#include "config/config.h"
#include "origin/watchdog.h"

#include <libpq-fe.h>

/* The options are libpq's own, such as sslmode. */
bool postgres_link_check_url(const struct url *url, struct error *error);

/*
 * `watch` has been started, and is left watching the socket. `replication` is libpq's option of
 * that name, or NULL.
 */
PGconn *postgres_link_open(const struct url *url, const char *replication, struct watch *watch,
                           struct error *error);
