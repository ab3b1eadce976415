#include "feed/binlog/barrier.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TRANSACTIONS "performance_schema.events_transactions_current"

/* Most waits are over within a commit's last microseconds; a stalled one must not cost much. */
static void back_off(unsigned round)
{
    usleep(100u << MIN(round, 7));
}

bool barrier_await_place(struct server *server, struct place place, struct place *visible)
{
    struct connection *connection = &server->connection;
    for (unsigned round = 0;; back_off(round++)) {
        /* The server moves this and makes a group of commits visible under one lock. */
        char **file, **offset;
        if (!connection_query(connection, "SHOW STATUS LIKE 'binlog\\_snapshot\\_%%'") ||
            !(file = connection_values(connection, 2)) ||
            !(offset = connection_values(connection, 2)))
            return false;
        *visible = place_of(file[1], strtoull(offset[1], NULL, 10));
        if (!place_is_before(*visible, place))
            return true;
        struct position end;
        if (round % 16 == 15 &&
            (!server_find_end(server, &end) || place_is_before(end.place, place)))
            return FAIL(connection->error, "the binlog was reset, or the connection was lost");
    }
}

/* A row of XA RECOVER: the format, the sizes of the two parts, and both parts. */
static bool is_among(char **row, size_t size, struct text xids)
{
    char hex[2 * 128 + 1], xid[sizeof hex + 32];
    int first = (int)MIN(strtoul(row[1], NULL, 10), size) * 2;
    if (size > 128)
        return false;
    for (size_t i = 0; i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", (uint8_t)row[3][i]);
    hex[2 * size] = '\0';
    snprintf(xid, sizeof xid, " X'%.*s',X'%s',%.20s ", first, hex, hex + first, row[0]);
    return memmem(xids.data, xids.size, xid, strlen(xid));
}

bool barrier_await_xids(struct server *server, struct text xids)
{
    struct connection *connection = &server->connection;
    for (unsigned round = 0; xids.size > 0; back_off(round++)) {
        if (!connection_query(connection, "XA RECOVER"))
            return false;
        char **row;
        while ((row = connection_values(connection, 4)) &&
               !is_among(row, mysql_fetch_lengths(connection->result)[3], xids))
            continue;
        if (!row)
            break;
    }
    return true;
}

bool barrier_await_gtids(struct server *server, const struct gtid_set *gtids)
{
    struct connection *connection = &server->connection;
    struct buffer text = {0};
    gtid_print(gtids, &text);
    const char *set = buffer_string(&text);
    bool ok = (set && !gtids->ranges.failed) || FAIL(connection->error, "out of memory");
    for (char **row = NULL; ok && (!row || strcmp(row[0], "0") != 0);)
        ok = connection_query(connection, "SELECT WAIT_FOR_EXECUTED_GTID_SET('%s', 1)", set) &&
             (row = connection_values(connection, 1));
    buffer_free(&text);
    return ok;
}

bool barrier_sees_commits(struct server *server, bool *sees)
{
    struct connection *connection = &server->connection;
    *sees = connection_query(connection, "START TRANSACTION READ ONLY") &&
            connection_query(connection,
                             "SELECT 1 FROM " TRANSACTIONS
                             " WHERE state = 'ACTIVE' AND thread_id = PS_CURRENT_THREAD_ID()") &&
            connection_row(connection);
    return connection_query(connection, "COMMIT");
}

/* A transaction's GTID stops being AUTOMATIC just before it is written to the binlog. */
static bool await_active(struct connection *connection)
{
    struct buffer among = {0};
    bool ok = true;
    buffer_append(&among, TEXT("gtid <> 'AUTOMATIC'"));
    for (unsigned round = 0; ok; back_off(round++)) {
        const char *condition = buffer_string(&among);
        ok = condition ? connection_query(connection,
                                          "SELECT thread_id, event_id FROM " TRANSACTIONS
                                          " WHERE state = 'ACTIVE' AND (%s)",
                                          condition)
                       : FAIL(connection->error, "out of memory");
        if (!ok || mysql_num_rows(connection->result) == 0)
            break;
        buffer_clear(&among);
        for (char **row; (row = connection_values(connection, 2));)
            buffer_printf(&among, "%s(thread_id = %s AND event_id = %s)", among.size ? " OR " : "",
                          row[0], row[1]);
    }
    buffer_free(&among);
    return ok;
}

static bool is_any_committing(struct server *server, bool *is_any)
{
    struct connection *connection = &server->connection;
    char **row;
    if (!connection_query(connection,
                          "SHOW GLOBAL STATUS LIKE 'Ongoing\\_anonymous\\_transaction\\_count'") ||
        !(row = connection_values(connection, 2)))
        return false;
    *is_any = strcmp(row[1], "0") != 0;
    /* While gtid_mode is being changed, some have GTIDs. */
    if (*is_any || !connection_query(connection, "SELECT @@GLOBAL.gtid_owned") ||
        !(row = connection_values(connection, 1)))
        return *is_any;
    *is_any = row[0][0] != '\0';
    return true;
}

bool barrier_await_commits(struct server *server)
{
    bool is_any, sees = false;
    for (unsigned round = 0;; back_off(MIN(round, 3)), round++) {
        if (!is_any_committing(server, &is_any))
            return false;
        if (!is_any)
            return true;
        if (round == 1 && !barrier_sees_commits(server, &sees))
            return false;
        if (sees)
            return await_active(&server->connection);
    }
}
