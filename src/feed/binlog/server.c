#include "feed/binlog/server.h"

#include "base/hash.h"

#include <stdlib.h>

enum {
    MAX_SETTINGS = 16
};

static bool read_settings(struct server *server)
{
    struct connection *connection = &server->connection;
    if (!connection_query(connection,
                          "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'server_id', "
                          "'server_uuid', 'gtid_mode', 'binlog_format', 'binlog_row_image', "
                          "'lower_case_table_names', 'log_slave_updates', 'log_replica_updates', "
                          "'innodb_native_foreign_keys', 'wsrep_on')"))
        return false;
    struct arena *arena = &server->arena;
    const char **names = server->names.items = arena_allocate(arena, MAX_SETTINGS, sizeof *names);
    const char **values = server->values.items = arena_allocate(arena, MAX_SETTINGS, sizeof *names);
    bool ok = names && values;
    for (char **row;
         ok && server->names.count < MAX_SETTINGS && (row = connection_values(connection, 2));) {
        size_t i = server->names.count;
        ok = (names[i] = arena_copy(arena, text_of(row[0]))) &&
             (values[i] = arena_copy(arena, text_of(row[1])));
        server->names.count += ok;
    }
    return ok || FAIL(connection->error, "out of memory");
}

const char *server_setting(const struct server *server, const char *name)
{
    for (size_t i = 0; i < server->names.count; i++)
        if (strcmp(server->names.items[i], name) == 0)
            return server->values.items[i];
    return "";
}

bool server_setting_is(const struct server *server, const char *name, const char *value)
{
    return text_is(text_of(server_setting(server, name)), value);
}

static bool read_account(struct server *server)
{
    struct connection *connection = &server->connection;
    char **row;
    if (!connection_query(
            connection,
            "SELECT CONCAT(QUOTE(LEFT(u, CHAR_LENGTH(u) - LOCATE('@', REVERSE(u)))), '@',"
            " QUOTE(SUBSTRING_INDEX(u, '@', -1))) FROM (SELECT CURRENT_USER() u) t") ||
        !(row = connection_values(connection, 1)))
        return false;
    server->account = arena_copy(&server->arena, text_of(row[0]));
    return server->account || FAIL(connection->error, "out of memory");
}

bool server_open(struct server *server, const struct url *url)
{
    if (!connection_open(&server->connection, url) || !read_settings(server) ||
        !read_account(server))
        return false;
    server->is_mariadb = mariadb_connection(server->connection.mysql);
    server->id = (uint32_t)strtoul(server_setting(server, "server_id"), NULL, 10);
    server->identity = hash_text(text_of(server_setting(server, "server_uuid")), server->id);
    server->has_gtids = server->is_mariadb || server_setting_is(server, "gtid_mode", "ON");
    server->folds_names = !server_setting_is(server, "lower_case_table_names", "0");
    server->logs_cascades = server_setting_is(server, "innodb_native_foreign_keys", "OFF");
    return true;
}

void server_close(struct server *server)
{
    connection_close(&server->connection);
    arena_free(&server->arena);
}

static bool is_mysql_since(const struct server *server, unsigned long version)
{
    return !server->is_mariadb && mysql_get_server_version(server->connection.mysql) >= version;
}

bool server_find_end(struct server *server, struct position *end)
{
    struct connection *connection = &server->connection;
    char **row;
    if (!connection_query(connection, "SHOW %s STATUS",
                          is_mysql_since(server, 80200) ? "BINARY LOG" : "MASTER") ||
        !(row = connection_values(connection, 4)))
        return false;
    if (!server->ignored_databases &&
        (!(server->only_databases = arena_copy(&server->arena, text_of(row[2]))) ||
         !(server->ignored_databases = arena_copy(&server->arena, text_of(row[3])))))
        return FAIL(connection->error, "out of memory");
    return position_move(end, text_of(row[0]), strtoull(row[1], NULL, 10)) ||
           FAIL(connection->error, "the binlog's name is too long");
}

static bool add_gtids(struct server *server, const char *variable, struct gtid_set *set)
{
    struct connection *connection = &server->connection;
    char **row;
    return connection_query(connection, "SELECT @@GLOBAL.%s", variable) &&
           (row = connection_values(connection, 1)) &&
           (gtid_parse(set, row[0]) || FAIL(connection->error, "cannot read @@%s", variable));
}

bool server_find_gtids(struct server *server, struct gtid_set *set)
{
    set->is_mariadb = server->is_mariadb;
    if (server->is_mariadb)
        return add_gtids(server, "gtid_binlog_pos", set);
    /* In this order, because a transaction moves from the first to the second. */
    return add_gtids(server, "gtid_owned", set) && add_gtids(server, "gtid_executed", set);
}

bool server_find_applied_gtids(struct server *server, struct gtid_set *set)
{
    set->is_mariadb = server->is_mariadb;
    return add_gtids(server, server->is_mariadb ? "gtid_current_pos" : "gtid_executed", set);
}

bool server_hides_replication(struct server *server, bool *hides)
{
    struct connection *connection = &server->connection;
    *hides = false;
    if (server_setting_is(server, "log_slave_updates", "ON") ||
        server_setting_is(server, "log_replica_updates", "ON"))
        return true;
    /* MariaDB's SHOW REPLICA STATUS takes a privilege of its own. */
    const char *query =
        server->is_mariadb
            ? "SHOW GLOBAL STATUS WHERE Variable_name = 'Slaves_running' AND Value > 0"
        : is_mysql_since(server, 80022) ? "SHOW REPLICA STATUS"
                                        : "SHOW SLAVE STATUS";
    if (!connection_query(connection, "%s", query))
        return false;
    *hides = connection_row(connection) || server_setting_is(server, "wsrep_on", "ON");
    return true;
}

static bool is_listed(const struct server *server, const char *list, const char *database)
{
    for (size_t size; *list; list += size + (list[size] == ',')) {
        size = strcspn(list, ",");
        struct text item = {list, size};
        if (server->folds_names ? text_is(item, database) : text_equal(item, text_of(database)))
            return true;
    }
    return false;
}

bool server_logs_database(const struct server *server, const char *database)
{
    return *server->only_databases ? is_listed(server, server->only_databases, database)
                                   : !is_listed(server, server->ignored_databases, database);
}
