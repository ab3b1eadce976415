/* What `seawall check` tests of a feed on PostgreSQL. It changes nothing. */
#include "feed/postgres/query.h"
#include "feed/postgres/reader.h"
#include "origin/sql/schema.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_LISTED = 200 /* bytes of tables' names */
};

struct check {
    struct wal_reader *reader;
    const struct reader_findings *findings;
    bool may_replicate;

    /* Of the table at hand. */
    const struct watched_table *table;
    struct buffer seen; /* a byte for each of its columns */
    struct buffer last; /* the partition whose rows are coming */
    bool has_identity_finding;
};

#define MESSAGE(...) format_message(&(struct error){""}, __VA_ARGS__)

PRINTF_LIKE(2) static const char *format_message(struct error *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->message, sizeof out->message, format, arguments);
    va_end(arguments);
    return out->message;
}

static void find(const struct check *check, enum log_level level, const char *problem,
                 const char *remedy)
{
    check->findings->add(check->findings->context, level, problem, remedy);
}

/* ---- The server ---- */

static const char server_query[] =
    "SELECT current_setting('server_version_num'), pg_is_in_recovery(),"
    "  current_setting('wal_level'), current_setting('max_wal_senders'),"
    "  current_setting('max_replication_slots')::int, (SELECT count(*) FROM pg_replication_slots"
    "    WHERE slot_name !~ ('^' || $1)),"
    "  current_setting('max_slot_wal_keep_size', true), (SELECT string_agg("
    "    format('SELECT pg_drop_replication_slot(%L);', slot_name), ' ') FROM pg_replication_slots"
    "    WHERE slot_name ~ '^seawall_' AND slot_name <> $1 AND NOT active),"
    "  current_database()";

static bool check_server(void *context, const char *const *row)
{
    struct check *check = context;
    long slots = strtol(row[4], NULL, 10);
    check->reader->state.version = (int)strtol(row[0], NULL, 10);
    if (check->reader->state.version < POSTGRES_MIN_VERSION)
        find(check, LOG_LEVEL_ERROR, "a feed needs PostgreSQL 13 or later", NULL);
    if (*row[1] == 't')
        find(check, LOG_LEVEL_ERROR, "the server is a standby", "give the primary as `url`");
    if (strcmp(row[2], "logical") != 0)
        find(check, LOG_LEVEL_ERROR, MESSAGE("wal_level is %s, and a feed needs logical", row[2]),
             "ALTER SYSTEM SET wal_level = logical; -- then restart the server");
    if (strcmp(row[3], "0") == 0)
        find(check, LOG_LEVEL_ERROR, "max_wal_senders is 0",
             "ALTER SYSTEM SET max_wal_senders = 10; -- then restart the server");
    if (strtol(row[5], NULL, 10) >= slots)
        find(check, LOG_LEVEL_ERROR, "no replication slot is free",
             MESSAGE("ALTER SYSTEM SET max_replication_slots = %ld; -- then restart the server",
                     slots + 4));
    if (strcmp(row[6], "-1") == 0)
        find(
            check, LOG_LEVEL_INFO,
            "max_slot_wal_keep_size is not set, so the slot is temporary, and each reconnection or "
            "change of leader clears the caches",
            "ALTER SYSTEM SET max_slot_wal_keep_size = '4GB'; SELECT pg_reload_conf();");
    if (*row[7])
        find(check, LOG_LEVEL_WARNING, "a slot of another Seawall fleet is idle, and holds WAL",
             row[7]);

    const char *own = check->reader->stream.database;
    if (check->may_replicate && strcmp(own, row[8]) != 0)
        find(check, LOG_LEVEL_ERROR,
             MESSAGE("`feed` names the database %s, and `url` %s", own, row[8]),
             "name the same database in both");
    return true;
}

static bool take_remedy(void *remedy, const char *const *row)
{
    error_set(remedy, "%s", row[0]);
    return true;
}

/* ---- Tables ---- */

/* For the table and each of its partitions and heirs that holds rows: a row for each column. */
static const char columns_query[] =
    "WITH RECURSIVE tree AS (SELECT to_regclass($1)::oid AS rel"
    "  UNION SELECT inhrelid FROM tree JOIN pg_catalog.pg_inherits ON inhparent = rel) "
    "SELECT rel::regclass, relkind = 'r', relreplident = 'f' OR indrelid IS NOT NULL, attname,"
    "  relreplident = 'f' OR attnum = ANY (indkey[0 : indnkeyatts - 1]), attgenerated <> '',"
    "  CASE WHEN b.typnamespace = 'pg_catalog'::regnamespace THEN b.typname END "
    "FROM tree JOIN pg_class c ON c.oid = rel"
    "  JOIN pg_attribute ON attrelid = rel AND attnum > 0 AND NOT attisdropped"
    "  JOIN pg_type t ON t.oid = atttypid"
    "  JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)"
    "  LEFT JOIN pg_index ON indrelid = rel AND indimmediate AND CASE relreplident"
    "    WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END "
    "ORDER BY rel, attnum";

enum {
    RELATION,
    HOLDS_ROWS,
    HAS_IDENTITY,
    COLUMN,
    IN_IDENTITY,
    IS_GENERATED,
    BUILTIN_TYPE
};

static void ask_for_identity(struct check *check, const char *const *row, enum log_level level,
                             const char *problem)
{
    if (*row[HOLDS_ROWS] == 't' && !check->has_identity_finding)
        find(check, level, problem,
             MESSAGE("ALTER TABLE %s REPLICA IDENTITY FULL;", row[RELATION]));
    check->has_identity_finding = true;
}

static void check_watched(struct check *check, const char *const *row, size_t index)
{
    const struct watched_column *column = &check->table->columns[index];
    bool is_first = !check->seen.data[index];
    bool is_spelt = !*row[BUILTIN_TYPE] || pgoutput_spells(text_of(row[BUILTIN_TYPE]));
    check->seen.data[index] = true;
    if (column->is_key && is_first && (!is_spelt || *row[IS_GENERATED] == 't'))
        find(check, LOG_LEVEL_WARNING,
             MESSAGE("the feed can make no key of the %s column %s of table %s, so each change "
                     "clears the cache",
                     is_spelt ? "generated" : row[BUILTIN_TYPE], row[COLUMN], check->table->name),
             NULL);
    if (*row[IN_IDENTITY] != 't')
        ask_for_identity(check, row, column->is_key ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO,
                         MESSAGE("column %s is not in the replica identity of table %s, so %s",
                                 row[COLUMN], row[RELATION],
                                 column->is_key ? "each update or delete clears the cache"
                                                : "every update counts as changing it"));
}

static bool check_column(void *context, const char *const *row)
{
    struct check *check = context;
    if (!text_equal(buffer_text(&check->last), text_of(row[RELATION]))) {
        buffer_clear(&check->last);
        buffer_append(&check->last, text_of(row[RELATION]));
        check->has_identity_finding = false;
    }
    if (*row[HAS_IDENTITY] != 't')
        ask_for_identity(check, row, LOG_LEVEL_ERROR,
                         MESSAGE("table %s has no replica identity, so once it is published the "
                                 "application's updates and deletes fail",
                                 row[RELATION]));
    for (size_t i = 0; i < check->table->column_count; i++) {
        if (text_is(text_of(row[COLUMN]), check->table->columns[i].name))
            check_watched(check, row, i);
    }
    return !check->last.failed;
}

static void check_columns(struct check *check, const struct watched_table *table)
{
    struct buffer quoted = {0};
    struct error error = {"out of memory"};
    sql_table_quote(&quoted, &postgres_driver.syntax, table->name);
    check->table = table;
    buffer_clear(&check->last);
    buffer_clear(&check->seen);
    for (size_t i = 0; i < table->column_count; i++)
        buffer_append_byte(&check->seen, false);
    struct postgres_query query = {columns_query, buffer_string(&quoted), BUILTIN_TYPE + 1,
                                   check_column, check};
    bool ok = query.param && !check->seen.failed &&
              postgres_query(check->reader->session, &query, &error);
    if (!ok)
        find(check, LOG_LEVEL_ERROR, error.message, NULL);
    for (size_t i = 0; ok && i < table->column_count; i++) {
        if (!check->seen.data[i])
            find(check, LOG_LEVEL_ERROR,
                 MESSAGE("table %s has no column %s to watch", table->name, table->columns[i].name),
                 "name the table's own columns under `watch`");
    }
    buffer_free(&quoted);
}

/* A finding is one short line, so a new publication lists only the first tables. */
static void check_published(const struct check *check)
{
    const struct postgres_catalog *catalog = &check->reader->catalog;
    size_t count = catalog->options->table_count, listed = 0;
    struct error names = {""}, problem, remedy;
    for (; !catalog->publication && listed < count && strlen(names.message) < MAX_LISTED;
         listed++) {
        if (catalog->tables[listed].fault == TABLE_UNPUBLISHED)
            error_set(&names, "%s, %s", names.message, catalog->tables[listed].culprit);
    }
    if (!catalog->publication)
        find(check, LOG_LEVEL_ERROR, "the publication " PUBLICATION " does not exist",
             MESSAGE("CREATE PUBLICATION " PUBLICATION "%s%s;", *names.message ? " FOR TABLE" : "",
                     names.message + (*names.message != '\0')));
    for (size_t i = 0; i < count; i++) {
        enum table_fault fault = catalog->tables[i].fault;
        if (fault == TABLE_FOLLOWED || (fault == TABLE_UNPUBLISHED && i < listed))
            continue;
        postgres_catalog_explain(catalog, i, &problem, &remedy);
        find(check, LOG_LEVEL_ERROR, problem.message, remedy.message);
    }
}

/* Replica identities come first, since publishing a table that has none breaks its writes. */
static void check_tables(struct check *check)
{
    const struct postgres_catalog *catalog = &check->reader->catalog;
    for (size_t i = 0; i < catalog->options->table_count; i++) {
        enum table_fault fault = catalog->tables[i].fault;
        if (fault != TABLE_MISSING && fault != TABLE_NOT_LOGGED)
            check_columns(check, &catalog->options->tables[i]);
    }
    check_published(check);
}

void postgres_check(void *context, const struct reader_findings *findings)
{
    struct wal_reader *reader = context;
    const struct reader_options *options = reader->options;
    struct check check = {.reader = reader, .findings = findings};
    struct error refusal, remedy = {""}, error;
    check.may_replicate = postgres_stream_connect(&reader->stream, options->url, &refusal);

    struct postgres_query server = {server_query, options->name, 9, check_server, &check};
    struct postgres_query role = {
        "SELECT format('ALTER ROLE %I REPLICATION;', rolname) FROM pg_catalog.pg_roles "
        "WHERE rolname = coalesce(nullif($1, ''), session_user) AND NOT rolreplication",
        options->url->user ? options->url->user : "", 1, take_remedy, &remedy};
    bool ok =
        postgres_query(reader->session, &server, &error) &&
        postgres_query(reader->session, &role, &error) &&
        postgres_catalog_read(&reader->catalog, reader->session, reader->state.version, &error);
    if (!ok)
        find(&check, LOG_LEVEL_ERROR, error.message, NULL);
    if (ok && !check.may_replicate)
        find(&check, LOG_LEVEL_ERROR, refusal.message, *remedy.message ? remedy.message : NULL);
    if (ok)
        check_tables(&check);
    buffer_free(&check.seen);
    buffer_free(&check.last);
}
