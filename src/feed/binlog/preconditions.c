#include "feed/binlog/preconditions.h"

#include "feed/binlog/barrier.h"
#include "feed/binlog/stream.h"
#include "feed/binlog/survey.h"

#include <mysqld_error.h>

struct checking {
    struct server *server;
    const struct reader_findings *findings;
};

/* These two return false, for `return` after a finding that ends the check. */
static bool find(const struct checking *checking, enum log_level level, const char *problem,
                 const char *remedy)
{
    checking->findings->add(checking->findings->context, level, problem, remedy);
    return false;
}

static bool find_failure(const struct checking *checking)
{
    struct error problem = *checking->server->connection.error;
    return find(checking, LOG_LEVEL_ERROR, problem.message, NULL);
}

static bool find_ungranted(const struct checking *checking, const char *problem)
{
    struct error remedy;
    error_set(&remedy, "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %s;",
              checking->server->account);
    return find(checking, LOG_LEVEL_ERROR, problem, remedy.message);
}

static bool is_denied(struct connection *connection)
{
    unsigned code = connection->mysql ? mysql_errno(connection->mysql) : 0;
    return code == ER_SPECIFIC_ACCESS_DENIED_ERROR || code == ER_ACCESS_DENIED_ERROR;
}

static bool check_vitals(const struct checking *checking, struct position *end)
{
    struct server *server = checking->server;
    if (!server_setting_is(server, "log_bin", "ON"))
        return find(
            checking, LOG_LEVEL_ERROR, "the server keeps no binlog",
            "put log_bin and binlog_format=ROW under [mysqld] in its options, and restart it");
    if (!server_find_end(server, end))
        return is_denied(&server->connection)
                   ? find_ungranted(checking, "the feed's user may not ask where the binlog ends")
                   : find_failure(checking);
    bool hides;
    if (!server_hides_replication(server, &hides))
        return find_failure(checking);
    return !hides ||
           find(checking, LOG_LEVEL_ERROR,
                "the server is a replica that leaves what it replicates out of its binlog",
                server->is_mariadb
                    ? "put log_slave_updates=ON under [mysqld] in its options, and restart it"
                    : "put log_replica_updates=ON under [mysqld] in its options, and restart it");
}

static void keep_as_error(void *context, enum log_level level, const char *problem,
                          const char *remedy)
{
    (void)level;
    error_set(context, "%s%s%s", problem, remedy ? ": " : "", remedy ? remedy : "");
}

bool preconditions_require(struct server *server)
{
    struct reader_findings findings = {keep_as_error, server->connection.error};
    return check_vitals(&(struct checking){server, &findings}, &(struct position){0});
}

static void check_setting(const struct checking *checking, enum log_level level, const char *name,
                          const char *wanted, const char *harm)
{
    const struct server *server = checking->server;
    struct error problem, remedy;
    if (server_setting_is(server, name, wanted))
        return;
    error_set(&problem, "%s is %s, so %s", name, server_setting(server, name), harm);
    if (server->is_mariadb)
        error_set(&remedy,
                  "SET GLOBAL %s = '%s'; and put %s=%s under [mysqld] in the server's options",
                  name, wanted, name, wanted);
    else
        error_set(&remedy, "SET PERSIST %s = '%s';", name, wanted);
    find(checking, level, problem.message, remedy.message);
}

static void check_barrier(const struct checking *checking)
{
    struct server *server = checking->server;
    struct error remedy;
    bool sees = true;
    if (!server->has_gtids && !barrier_sees_commits(server, &sees))
        find_failure(checking);
    if (sees)
        return;
    error_set(&remedy,
              "GRANT SELECT ON performance_schema.events_transactions_current TO %s; with "
              "performance_schema=ON, or set gtid_mode=ON",
              server->account);
    find(checking, LOG_LEVEL_WARNING,
         "without GTIDs or the performance schema, the feed must wait for a moment when nothing is "
         "committing, which is slow on a busy server",
         remedy.message);
}

static void check_keys(const struct checking *checking, const struct table *table,
                       const struct watcher *watcher)
{
    for (size_t i = 0; i < watcher->watched->column_count; i++) {
        const struct column *column = watcher->columns[i];
        struct error problem;
        if (!watcher->watched->columns[i].is_key || column->spelling != SPELL_NOTHING)
            continue;
        error_set(&problem,
                  "column %s of table %s has a type that the feed makes no keys of, so each change "
                  "clears the cache",
                  column->name, table->name);
        find(checking, LOG_LEVEL_WARNING, problem.message,
             "key the cache by an integer, decimal, text, binary, date or time column");
    }
}

static void check_cascades(const struct checking *checking, const struct table *parent)
{
    for (const struct link *link = parent->links; link; link = link->next) {
        bool is_exact = true;
        for (const struct watcher *watcher = link->child->watchers; watcher;
             watcher = watcher->next)
            is_exact &= link_gives_keys(link, watcher);
        if (is_exact)
            continue;
        struct error problem, remedy;
        error_set(&problem,
                  "changes of table %s cascade into table %s, whose rows the server then does not "
                  "log, so each such change clears the caches on %s",
                  parent->name, link->child->name, link->child->name);
        error_set(&remedy,
                  "if that is frequent, make the foreign key of %s RESTRICT and have the "
                  "application change its rows first",
                  link->child->name);
        find(checking, LOG_LEVEL_WARNING, problem.message, remedy.message);
    }
}

static void check_tables(const struct checking *checking, const struct reader_options *options)
{
    struct catalog *catalog = survey_tables(checking->server, options);
    if (!catalog) {
        find_failure(checking);
        return;
    }
    for (const struct table *table = catalog->tables; table; table = table->next) {
        if (table->problem && table->watchers)
            find(checking, LOG_LEVEL_ERROR, table->problem, table->remedy);
        for (const struct watcher *watcher = table->watchers; watcher && !table->problem;
             watcher = watcher->next)
            check_keys(checking, table, watcher);
        if (!checking->server->logs_cascades)
            check_cascades(checking, table);
    }
    catalog_destroy(catalog);
}

void preconditions_check(struct server *server, struct connection *stream,
                         const struct reader_options *options,
                         const struct reader_findings *findings)
{
    const struct checking *checking = &(struct checking){server, findings};
    struct position end = {0};
    if (!server_open(server, options->url)) {
        find_failure(checking);
        return;
    }
    check_setting(
        checking, LOG_LEVEL_ERROR, "binlog_format", "ROW",
        "writes are logged as statements, and each one on the whole server clears every cache");
    check_setting(checking, LOG_LEVEL_WARNING, "binlog_row_image", "FULL",
                  "a change may lack the old value of a key that is not the primary key, and then "
                  "clears the cache");
    if (!check_vitals(checking, &end))
        return;
    if (!stream_open(stream, options->url, server, &end, STREAM_AT_PLACE) ||
        !stream_read(stream, &(struct text){0})) {
        if (is_denied(stream))
            find_ungranted(checking, "the feed's user may not read the binlog");
        else
            find_failure(checking);
    }
    if (*server->only_databases || *server->ignored_databases)
        find(checking, LOG_LEVEL_WARNING,
             "the binlog is filtered by database, so it lacks a TRUNCATE or ALTER that is sent "
             "from a session in a database that it leaves out",
             "remove binlog-do-db and binlog-ignore-db from the server's options, and restart it");
    check_barrier(checking);
    check_tables(checking, options);
}
