/* The driver for PostgreSQL. Rows come one at a time, so that a huge result is never held. */
#include "base/hash.h"
#include "origin/postgres/dialect.h"
#include "origin/postgres/link.h"
#include "origin/postgres/types.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define TOO_LARGE "seawall_row_too_large"

enum {
    MOST_COMPRESSION = 256 /* of a stored value, by lz4 */
};

struct link {
    PGconn *connection;
    PGresult *row;
    uint64_t statements_made;
};

struct statement {
    char name[32];
};

static bool begins(const char *code, const char *start)
{
    return strncmp(code, start, strlen(start)) == 0;
}

static enum sql_failure classify(const PGresult *result, const char *code)
{
    /* An error in reading a parameter has a context that names it, such as $1. */
    const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
    if ((begins(code, "22") || begins(code, "23")) && context && strchr(context, '$'))
        return SQL_BAD_KEY;
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (begins(code, "22P02") && message && strstr(message, TOO_LARGE))
        return SQL_TOO_LARGE;
    if (begins(code, "57014"))
        return SQL_TIMED_OUT;
    if (begins(code, "57P"))
        return SQL_BROKEN;
    bool is_stale = (begins(code, "42") && !begins(code, "42501")) || begins(code, "0A000") ||
                    begins(code, "26000") || begins(code, "3F000");
    return is_stale ? SQL_STALE : SQL_REFUSED;
}

static bool fail(struct sql_session *session, const PGresult *result)
{
    const struct link *link = session->link;
    const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = code ? PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
                               : PQerrorMessage(link->connection);
    bool is_broken = !code || PQstatus(link->connection) == CONNECTION_BAD;
    return sql_fail(session, is_broken ? SQL_BROKEN : classify(result, code), code, "%.*s",
                    (int)strcspn(message, "\n"), message);
}

/* Clears the result. */
static bool succeeded(struct sql_session *session, PGresult *result)
{
    bool done = PQresultStatus(result) == PGRES_COMMAND_OK || fail(session, result);
    PQclear(result);
    return done;
}

static bool connect(struct sql_session *session)
{
    struct link *link = session->link = calloc(1, sizeof *link);
    if (!link)
        return sql_fail_memory(session);
    link->connection = postgres_link_open(session->url, NULL, &session->watch, &session->error);
    if (!link->connection)
        return false;
    /* A batch's estimated cost can set off compilation, which takes longer than the batch. */
    char settings[512];
    snprintf(settings, sizeof settings,
             "SET default_transaction_read_only = on; SET statement_timeout = %" PRId64
             ";" POSTGRES_OUTPUT_SETTINGS "SET jit = off;"
             "SET standard_conforming_strings = on",
             MIN(session->timeout_ms, INT32_MAX));
    return succeeded(session, PQexec(link->connection, settings));
}

static void disconnect(struct sql_session *session)
{
    struct link *link = session->link;
    PQclear(link->row);
    PQfinish(link->connection);
    free(link);
}

static uint64_t sign(const PGresult *result)
{
    uint64_t sum = 0;
    for (int i = 0; i < PQnfields(result); i++)
        sum = hash_text(text_of(PQfname(result, i)), sum + PQftype(result, i));
    return sum;
}

PGresult *postgres_describe(struct sql_session *session, const char *text)
{
    const struct link *link = session->link;
    if (!succeeded(session, PQprepare(link->connection, "", text, 0, NULL)))
        return NULL;
    PGresult *result = PQdescribePrepared(link->connection, "");
    if (PQresultStatus(result) == PGRES_COMMAND_OK)
        return result;
    succeeded(session, result);
    return NULL;
}

static bool describe(struct sql_session *session, const char *text, struct sql_shape *shape,
                     struct arena *arena)
{
    PGresult *result = postgres_describe(session, text);
    if (!result)
        return false;
    shape->count = (size_t)PQnfields(result);
    shape->signature = sign(result);
    shape->columns = arena_allocate(arena, shape->count + 1, sizeof *shape->columns);
    bool done = shape->columns || sql_fail_memory(session);
    for (int i = 0; done && i < PQnfields(result); i++) {
        struct postgres_type type;
        const char *name = arena_copy(arena, text_of(PQfname(result, i)));
        done = postgres_type_find(session, PQftype(result, i), &type, arena) &&
               (name || sql_fail_memory(session));
        shape->columns[i] = (struct sql_column){name, type.type, .detail = type.detail};
    }
    PQclear(result);
    return done;
}

/*
 * libpq takes a row of any size, so the server has to refuse it, which a cast that fails does. The
 * stored size is cheap to ask for, and settles most rows.
 */
static bool prepare_bounded(struct sql_session *session, const char *name, const char *text)
{
    const struct link *link = session->link;
    size_t most = session->max_row_bytes;
    struct buffer bounded = {0};
    buffer_printf(&bounded,
                  "SELECT * FROM (SELECT * FROM (%s) q OFFSET 0) r WHERE CASE"
                  " WHEN pg_column_size(r.*) <= %zu THEN true"
                  " WHEN pg_column_size(r.*) <= %zu AND octet_length((r.*)::text) <= %zu THEN true"
                  " ELSE ('" TOO_LARGE " ' || pg_column_size(r.*))::int > 0 END",
                  text, most / MOST_COMPRESSION, most, most);
    bool done = buffer_string(&bounded)
                    ? succeeded(session, PQprepare(link->connection, name, bounded.data, 0, NULL))
                    : sql_fail_memory(session);
    buffer_free(&bounded);
    return done;
}

static void *prepare(struct sql_session *session, const char *text)
{
    struct link *link = session->link;
    struct statement *statement = malloc(sizeof *statement);
    if (!statement) {
        sql_fail_memory(session);
        return NULL;
    }
    snprintf(statement->name, sizeof statement->name, "seawall%" PRIu64, ++link->statements_made);
    if (session->max_row_bytes
            ? prepare_bounded(session, statement->name, text)
            : succeeded(session, PQprepare(link->connection, statement->name, text, 0, NULL)))
        return statement;
    free(statement);
    return NULL;
}

static void release(struct sql_session *session, void *handle)
{
    const struct link *link = session->link;
    struct statement *statement = handle;
    if (link) {
        char text[64];
        snprintf(text, sizeof text, "DEALLOCATE %s", statement->name);
        PQclear(PQexec(link->connection, text));
    }
    free(statement);
}

static bool execute(struct sql_session *session, void *handle, const struct sql_value *params,
                    size_t count)
{
    const struct link *link = session->link;
    const struct statement *statement = handle;
    struct buffer *texts = &session->scratch;
    buffer_clear(texts);
    for (size_t i = 0; i < count; i++) {
        postgres_write_param(texts, params[i], false);
        buffer_append_byte(texts, '\0');
    }
    const char **values = texts->failed ? NULL : malloc((count + 1) * sizeof *values);
    if (!values)
        return sql_fail_memory(session);
    for (size_t i = 0; i < count; i++)
        values[i] = i ? values[i - 1] + strlen(values[i - 1]) + 1 : texts->data;
    bool sent =
        PQsendQueryPrepared(link->connection, statement->name, (int)count, values, NULL, NULL, 0) &&
        PQsetSingleRowMode(link->connection);
    free(values);
    return sent || fail(session, NULL);
}

static enum sql_step step(struct sql_session *session, void *statement)
{
    (void)statement;
    struct link *link = session->link;
    PQclear(link->row);
    link->row = PQgetResult(link->connection);
    if (PQresultStatus(link->row) == PGRES_SINGLE_TUPLE)
        return SQL_STEP_ROW;
    bool done = PQresultStatus(link->row) == PGRES_TUPLES_OK || fail(session, link->row);
    for (PGresult *rest; (rest = PQgetResult(link->connection)); PQclear(rest))
        done = done && fail(session, rest);
    return done ? SQL_STEP_END : SQL_STEP_FAILED;
}

static uint64_t signature(struct sql_session *session, void *statement)
{
    (void)statement;
    const struct link *link = session->link;
    return sign(link->row);
}

static struct sql_value value(struct sql_session *session, void *statement, size_t index,
                              const struct sql_column *column)
{
    (void)statement;
    const PGresult *row = ((const struct link *)session->link)->row;
    if (PQgetisnull(row, 0, (int)index))
        return (struct sql_value){SQL_NULL, TEXT("")};
    struct text text = {PQgetvalue(row, 0, (int)index), (size_t)PQgetlength(row, 0, (int)index)};
    return column ? postgres_value(column, text, &session->scratch)
                  : (struct sql_value){SQL_TEXT, text};
}

/*
 * In a collation's row, whose columns differ between versions: the ICU locales that equate more
 * than kin (core/kin.c), and rules of the user's own.
 */
#define NOT_KIN "'\"(ko|to)[\"_@-]|[-=](eor|search)|\"collicurules\": \"'"
#define RELATION "to_regclass(concat_ws('.', quote_ident(nullif($1, '')), quote_ident($2)))"

const struct sql_driver postgres_driver = {
    .syntax = {.name_quote = '"',
               .lowers_names = true,
               .postgres_strings = true,
               .numbered_marks = true,
               .compares_rows = true},
    .check_url = postgres_link_check_url,
    .connect = connect,
    .disconnect = disconnect,
    .describe = describe,
    .prepare = prepare,
    .release = release,
    .execute = execute,
    .step = step,
    .signature = signature,
    .value = value,
    .learn_slots = postgres_learn_slots,
    .forms = postgres_forms,
    .tables_query =
        "SELECT CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE nspname END, relname"
        " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace"
        " WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^pg_'"
        " AND nspname <> 'information_schema' AND has_schema_privilege(n.oid, 'USAGE')"
        " AND has_table_privilege(c.oid, 'SELECT') ORDER BY 1, 2",
    /* Text under a deterministic collation is equal only when its bytes are; 'E' is an enum. */
    .columns_query =
        "SELECT attname, coalesce(collname, ''), (coalesce(collisdeterministic, true) AND"
        " (typname IN ('text', 'varchar', 'bpchar', 'citext') OR typtype = 'e'))::int,"
        " (relkind IN ('v', 'f'))::int, "
        " CASE WHEN collisdeterministic THEN 0"
        " WHEN to_jsonb(o)::text !~* " NOT_KIN " THEN 1 ELSE 2 END"
        " FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid"
        " JOIN pg_catalog.pg_type t ON t.oid = atttypid"
        " LEFT JOIN pg_catalog.pg_collation o ON o.oid = attcollation"
        " WHERE attrelid = " RELATION " AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
    .indexes_query =
        "SELECT indexrelid::regclass, indisprimary::int, indisunique::int, coalesce(attname, '')"
        " FROM pg_catalog.pg_index CROSS JOIN unnest(indkey) WITH ORDINALITY k(number, place)"
        " LEFT JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = number"
        " WHERE indrelid = " RELATION " AND indisvalid AND indpred IS NULL AND place <= indnkeyatts"
        " ORDER BY 2 DESC, 3 DESC, indexrelid, place",
    .recollation_query =
        "SELECT format('ALTER %I TYPE %s COLLATE \"default\"', attname,"
        " format_type(atttypid, atttypmod)) FROM pg_catalog.pg_attribute"
        " JOIN pg_catalog.pg_collation o ON o.oid = attcollation"
        " WHERE attrelid = " RELATION " AND attname = $3 AND NOT collisdeterministic",
};
