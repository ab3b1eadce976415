#include "feed/binlog/connection.h"

#include "base/clock.h"

#include <errmsg.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void connection_init(struct connection *connection, struct watchdog *watchdog, struct error *error)
{
    *connection = (struct connection){.error = error};
    watch_init(&connection->watch, watchdog);
}

static void start_watch(struct connection *connection)
{
    watch_start(&connection->watch, clock_now_ms() + CONNECTION_SILENCE_MS);
}

static bool fail_silent(struct connection *connection)
{
    return FAIL(connection->error, "no answer within %dms", CONNECTION_SILENCE_MS);
}

bool connection_open(struct connection *connection, const struct url *url)
{
    struct error *error = connection->error;
    start_watch(connection);
    connection->mysql = mysql_link_open(url, &connection->watch, error);
    watch_stop(&connection->watch);
    if (connection->mysql)
        return connection_query(connection,
                                "SET NAMES utf8mb4, autocommit = 1, sql_mode = '', "
                                "sql_quote_show_create = 1, sql_select_limit = 1000000");
    if (watch_has_expired(&connection->watch))
        fail_silent(connection);
    return FAIL(error, "cannot connect to %s: %s", url->shown, error->message);
}

void connection_close(struct connection *connection)
{
    mysql_free_result(connection->result);
    start_watch(connection);
    mysql_close(connection->mysql);
    watch_stop(&connection->watch);
    watch_socket(&connection->watch, -1);
    connection->mysql = NULL;
    connection->result = NULL;
}

bool connection_fail(struct connection *connection)
{
    if (watch_has_expired(&connection->watch))
        return fail_silent(connection);
    return FAIL(connection->error, "%s", mysql_error(connection->mysql));
}

bool connection_was_refused(struct connection *connection)
{
    unsigned code = mysql_errno(connection->mysql);
    return code != 0 && (code < CR_MIN_ERROR || code > CR_MAX_ERROR);
}

bool connection_query(struct connection *connection, const char *format, ...)
{
    char *sql;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&sql, format, arguments);
    va_end(arguments);
    mysql_free_result(connection->result);
    connection->result = NULL;
    if (size < 0)
        return FAIL(connection->error, "out of memory");
    start_watch(connection);
    MYSQL *mysql = connection->mysql;
    bool ok = mysql_real_query(mysql, sql, (unsigned long)size) == 0 &&
              ((connection->result = mysql_store_result(mysql)) || mysql_field_count(mysql) == 0);
    watch_stop(&connection->watch);
    free(sql);
    return ok || connection_fail(connection);
}

char **connection_row(struct connection *connection)
{
    return connection->result ? mysql_fetch_row(connection->result) : NULL;
}

char **connection_values(struct connection *connection, unsigned count)
{
    char **row = connection_row(connection);
    bool ok = row && mysql_num_fields(connection->result) >= count;
    for (unsigned i = 0; ok && i < count; i++)
        ok = row[i];
    if (!ok)
        error_set(connection->error, "the server gave an answer that was not expected");
    return ok ? row : NULL;
}
