/* A connection for plain queries, each under a deadline. It never reconnects. For one thread. */
#pragma once

#include "origin/mysql/link.h"

enum {
    /* A server that says nothing for this long is taken for dead. */
    CONNECTION_SILENCE_MS = 5000
};

struct connection {
    MYSQL *mysql;
    MYSQL_RES *result;
    struct watch watch;
    struct error *error; /* where failures are written */
};

void connection_init(struct connection *connection, struct watchdog *watchdog, struct error *error);
bool connection_open(struct connection *connection, const struct url *url);
void connection_close(struct connection *connection); /* it can then be opened again */

bool connection_query(struct connection *connection, const char *format, ...) PRINTF_LIKE(2);

/* The next row of the last query, or NULL. */
char **connection_row(struct connection *connection);

/* As connection_row, for a row that must be there and must begin with `count` values. */
char **connection_values(struct connection *connection, unsigned count);

/* Writes the library's last failure as the error, and returns false. */
bool connection_fail(struct connection *connection);

/* Whether the last failure was the server's answer, so that the connection is still good. */
bool connection_was_refused(struct connection *connection);
