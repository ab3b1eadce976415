#include "feed/binlog/survey.h"

#include <mysqld_error.h>

struct survey {
    struct server *server;
    struct catalog *catalog;
    struct arena *arena; /* the catalog's */
};

static bool fail_memory(struct survey *survey)
{
    return FAIL(survey->server->connection.error, "out of memory");
}

static const char *quote(struct survey *survey, const struct table *table)
{
    struct buffer quoted = {0};
    const char *names[] = {table->database, table->name};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        buffer_append(&quoted, i ? TEXT(".`") : TEXT("`"));
        for (const char *at = names[i]; *at; at++)
            buffer_append(&quoted, *at == '`' ? TEXT("``") : (struct text){at, 1});
        buffer_append_byte(&quoted, '`');
    }
    const char *copy = quoted.failed ? NULL : arena_copy(survey->arena, buffer_text(&quoted));
    buffer_free(&quoted);
    return copy;
}

/* Either text is NULL if memory ran out. */
static bool note(struct survey *survey, struct table *table, const char *problem,
                 const char *remedy)
{
    if (table->problem)
        return true;
    table->problem = problem ? arena_printf(survey->arena, "table %s.%s %s", table->database,
                                            table->name, problem)
                             : NULL;
    table->remedy = remedy;
    return (table->problem && remedy) || fail_memory(survey);
}

static bool note_refusal(struct survey *survey, struct table *table, const char *quoted)
{
    struct server *server = survey->server;
    switch (mysql_errno(server->connection.mysql)) {
    case ER_NO_SUCH_TABLE:
    case ER_BAD_DB_ERROR:
    case ER_WRONG_TABLE_NAME:
    case ER_WRONG_DB_NAME:
        /* A parent that is not there changes nothing. */
        return !table->watchers ||
               note(survey, table, "does not exist", "create it, or correct its name");
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_DBACCESS_DENIED_ERROR:
        break;
    default:
        return false;
    }
    /* A view is refused too, without SHOW VIEW, but its columns are not. */
    if (connection_query(&server->connection, "SELECT * FROM %s LIMIT 0", quoted))
        return note(survey, table, "is a view, or is granted column by column",
                    "list a view's own tables under `watch`, or grant SELECT on the whole table");
    return connection_was_refused(&server->connection) &&
           note(survey, table, "may not be read by the feed's user",
                arena_printf(survey->arena, "GRANT SELECT ON %s TO %s;", quoted, server->account));
}

static bool read_columns(struct survey *survey, struct table *table, const char *creation)
{
    struct connection *connection = &survey->server->connection;
    size_t count = mysql_num_rows(connection->result);
    struct column_definition *columns = arena_allocate(survey->arena, count, sizeof *columns);
    if (!columns)
        return fail_memory(survey);
    for (size_t i = 0; i < count; i++) {
        char **row = connection_values(connection, 2);
        if (!row || mysql_num_fields(connection->result) < 7)
            return FAIL(connection->error, "cannot read the columns of %s", table->name);
        columns[i] = (struct column_definition){row[0], row[1], row[6] ? row[6] : "", row[2]};
    }
    return catalog_describe(survey->catalog, table, creation, columns, count) ||
           fail_memory(survey);
}

/* Their rows are kept in other tables or on other servers, and can change there. */
static bool has_foreign_engine(const char *creation)
{
    static const char *const engines[] = {"\n) ENGINE=MRG_MyISAM", "\n) ENGINE=FEDERATED",
                                          "\n) ENGINE=SPIDER", "\n) ENGINE=CONNECT"};
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        if (strcasestr(creation, engines[i]))
            return true;
    return false;
}

static bool describe(struct survey *survey, struct table *table)
{
    struct connection *connection = &survey->server->connection;
    const char *quoted = quote(survey, table);
    if (!quoted)
        return fail_memory(survey);
    if (!connection_query(connection, "SHOW CREATE TABLE %s", quoted))
        return note_refusal(survey, table, quoted);
    char **row = connection_values(connection, 2);
    if (!row)
        return false;
    if (mysql_num_fields(connection->result) > 2 || has_foreign_engine(row[1]))
        return note(survey, table,
                    "is a view of other tables, whose changes are logged under their names",
                    "list those tables under `watch`");
    const char *creation = arena_copy(survey->arena, text_of(row[1]));
    if (!creation)
        return fail_memory(survey);
    if (!connection_query(connection, "SHOW FULL COLUMNS FROM %s", quoted))
        return note_refusal(survey, table, quoted);
    return read_columns(survey, table, creation);
}

static bool review(struct survey *survey, struct table *table)
{
    const struct server *server = survey->server;
    if (!server_logs_database(server, table->database))
        return note(
            survey, table, "is in a database that is left out of the binlog",
            arena_printf(survey->arena, "%s=%s %s the server's options, and restart it",
                         *server->only_databases ? "add binlog-do-db" : "remove binlog-ignore-db",
                         table->database, *server->only_databases ? "to" : "from"));
    for (const struct watcher *watcher = table->watchers; watcher; watcher = watcher->next)
        for (size_t i = 0; i < watcher->watched->column_count; i++)
            if (!watcher->columns[i])
                return note(survey, table,
                            arena_printf(survey->arena, "has no column %s",
                                         watcher->watched->columns[i].name),
                            "correct the name in `key` or `watch`");
    return true;
}

/* What cannot be seen of a parent cannot be seen of the rows that it cascades into. */
static bool inherit(struct survey *survey, const struct table *parent)
{
    for (const struct link *link = parent->links; link; link = link->next) {
        if (!link->child->problem &&
            (!note(survey, link->child,
                   arena_printf(survey->arena, "takes cascades, and %s", parent->problem),
                   parent->remedy) ||
             !inherit(survey, link->child)))
            return false;
    }
    return true;
}

struct catalog *survey_tables(struct server *server, const struct reader_options *options)
{
    const char *database = options->origin->url.path;
    struct catalog *catalog = catalog_create(options->tables, options->table_count,
                                             database ? database : "", server->folds_names);
    struct survey survey = {server, catalog, catalog ? &catalog->arena : NULL};
    if (!catalog) {
        fail_memory(&survey);
        return NULL;
    }
    bool ok = true;
    for (struct table *table = catalog->tables; ok && table; table = table->next)
        ok = describe(&survey, table);
    catalog_finish(catalog);
    for (struct table *table = catalog->tables; ok && table; table = table->next)
        ok = review(&survey, table) &&
             (!table->problem || server->logs_cascades || inherit(&survey, table));
    if (ok)
        return catalog;
    catalog_destroy(catalog);
    return NULL;
}
