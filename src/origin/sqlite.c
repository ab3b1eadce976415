/*
 * The driver for SQLite. Each piece of work is one read transaction, so no lock is held between
 * loads. The deadline is kept by SQLite's own callbacks.
 */
#include "base/hash.h"
#include "origin/sql/plan.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STEPS_BETWEEN_CHECKS = 4000,
    JSON_SUBTYPE = 'J', /* on what SQLite's JSON functions return */
};

struct link {
    sqlite3 *database;
    struct stat file; /* as it was when opened */
};

static sqlite3 *database_of(const struct sql_session *session)
{
    const struct link *link = session->link;
    return link->database;
}

static bool fail(struct sql_session *session)
{
    int code = sqlite3_errcode(database_of(session));
    enum sql_failure failure = SQL_BROKEN;
    if (code == SQLITE_ERROR || code == SQLITE_SCHEMA)
        failure = SQL_STALE;
    else if (code == SQLITE_INTERRUPT || code == SQLITE_BUSY)
        failure = SQL_TIMED_OUT;
    else if (code == SQLITE_MISMATCH)
        failure = SQL_BAD_KEY;
    else if (code == SQLITE_TOOBIG)
        failure = SQL_TOO_LARGE;
    else if (code == SQLITE_NOMEM || code == SQLITE_READONLY)
        failure = SQL_REFUSED;
    return sql_fail(session, failure, "SQLITE", "%s", sqlite3_errmsg(database_of(session)));
}

static bool check_url(const struct url *url, struct error *error)
{
    return url->option_names.count == 0 ||
           FAIL(error, "a sqlite URL has no option '%s'", url->option_names.items[0]);
}

static int should_stop(void *watch)
{
    return watch_has_expired(watch);
}

static int wait_for_lock(void *watch, int tries)
{
    usleep(100U << MIN(tries, 6));
    return !watch_has_expired(watch);
}

static bool connect(struct sql_session *session)
{
    struct link *link = session->link = calloc(1, sizeof *link);
    if (!link)
        return sql_fail_memory(session);
    if (stat(session->url->path, &link->file) != 0)
        return sql_fail(session, SQL_BROKEN, NULL, "%m");
    if (sqlite3_open_v2(session->url->path, &link->database,
                        SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return fail(session);
    sqlite3_progress_handler(link->database, STEPS_BETWEEN_CHECKS, should_stop, &session->watch);
    sqlite3_busy_handler(link->database, wait_for_lock, &session->watch);
    /* The kernel has the pages too. By default each connection keeps 2 MB, outside the budget. */
    sqlite3_exec(link->database, "PRAGMA cache_size = -256", NULL, NULL, NULL);
    return true;
}

static void disconnect(struct sql_session *session)
{
    sqlite3_close_v2(database_of(session));
    free(session->link);
}

/* SQLite would go on reading a file that was renamed over, and trust its cache of one copied over.
 */
static bool is_same_file(const struct sql_session *session)
{
    const struct stat *old = &((const struct link *)session->link)->file;
    struct stat now;
    return stat(session->url->path, &now) == 0 && now.st_dev == old->st_dev &&
           now.st_ino == old->st_ino && now.st_size == old->st_size &&
           now.st_ctim.tv_sec == old->st_ctim.tv_sec && now.st_ctim.tv_nsec == old->st_ctim.tv_nsec;
}

static bool begin(struct sql_session *session)
{
    if (!is_same_file(session)) {
        while (session->statement_count > 0)
            sqlite3_finalize(session->statements[--session->statement_count].handle);
        disconnect(session);
        if (!connect(session))
            return sql_fail(session, SQL_BROKEN, NULL, "%s", session->error.message);
    }
    return sqlite3_exec(database_of(session), "BEGIN", NULL, NULL, NULL) == SQLITE_OK ||
           fail(session);
}

static void end(struct sql_session *session)
{
    if (database_of(session))
        sqlite3_exec(database_of(session), "ROLLBACK", NULL, NULL, NULL);
}

static void *prepare(struct sql_session *session, const char *text)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(database_of(session), text, -1, &statement, NULL) != SQLITE_OK)
        fail(session);
    return statement;
}

static void release(struct sql_session *session, void *statement)
{
    (void)session;
    sqlite3_finalize(statement);
}

/* By what its declaration contains, as SQLite itself decides a column's affinity. */
static enum sql_type declared_type(const char *declared)
{
    static const struct {
        const char *part;
        enum sql_type type;
    } types[] = {
        {"INTERVAL", SQL_TEXT},     {"POINT", SQL_TEXT},         {"INT", SQL_INTEGER},
        {"JSON", SQL_JSON},         {"BOOL", SQL_BOOLEAN},       {"UUID", SQL_TEXT},
        {"DATETIME", SQL_DATETIME}, {"TIMESTAMP", SQL_DATETIME}, {"CHAR", SQL_TEXT},
        {"CLOB", SQL_TEXT},         {"TEXT", SQL_TEXT},          {"BLOB", SQL_BINARY},
        {"REAL", SQL_NUMBER},       {"FLOA", SQL_NUMBER},        {"DOUB", SQL_NUMBER},
        {"NUM", SQL_NUMBER},        {"DEC", SQL_NUMBER},
    };
    for (size_t i = 0; declared && i < COUNT_OF(types); i++)
        if (strcasestr(declared, types[i].part))
            return types[i].type;
    return declared && *declared ? SQL_TEXT : SQL_UNKNOWN;
}

static uint64_t signature(struct sql_session *session, void *statement)
{
    (void)session;
    uint64_t sum = 0;
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *name = sqlite3_column_name(statement, i);
        const char *declared = sqlite3_column_decltype(statement, i);
        sum =
            hash_text(text_of(declared ? declared : ""), hash_text(text_of(name ? name : ""), sum));
    }
    return sum;
}

static bool describe(struct sql_session *session, const char *text, struct sql_shape *shape,
                     struct arena *arena)
{
    /* Only running a statement makes SQLite notice that another process has changed the schema. */
    if (sqlite3_exec(database_of(session), "SELECT 1 FROM sqlite_master LIMIT 1", NULL, NULL,
                     NULL) != SQLITE_OK)
        return fail(session);
    sqlite3_stmt *statement = prepare(session, text);
    if (!statement)
        return false;
    shape->count = (size_t)sqlite3_column_count(statement);
    shape->signature = signature(session, statement);
    bool done = (shape->columns = arena_allocate(arena, shape->count + 1, sizeof *shape->columns));
    for (int i = 0; done && i < (int)shape->count; i++) {
        const char *name = sqlite3_column_name(statement, i);
        shape->columns[i].type = declared_type(sqlite3_column_decltype(statement, i));
        done = name && (shape->columns[i].name = arena_copy(arena, text_of(name)));
    }
    sqlite3_finalize(statement);
    return done || sql_fail_memory(session);
}

static int bind(sqlite3_stmt *statement, int index, struct sql_value param)
{
    int64_t integer;
    if (param.type == SQL_BOOLEAN)
        return sqlite3_bind_int(statement, index, param.text.data[0] == 't');
    char uuid[UUID_BYTES];
    if (param.type == SQL_PACKED_UUID && sql_value_pack_uuid(param.text.data, uuid))
        return sqlite3_bind_blob(statement, index, uuid, sizeof uuid, SQLITE_TRANSIENT);
    if (param.type == SQL_BINARY)
        return sqlite3_bind_blob64(statement, index, param.text.data, param.text.size,
                                   SQLITE_STATIC);
    bool is_number = param.type == SQL_INTEGER || param.type == SQL_NUMBER;
    if (is_number && text_to_integer(param.text, &integer))
        return sqlite3_bind_int64(statement, index, integer);
    char digits[32] = "";
    if (is_number && param.text.size < sizeof digits)
        return sqlite3_bind_double(statement, index,
                                   strtod(memcpy(digits, param.text.data, param.text.size), NULL));
    return sqlite3_bind_text(statement, index, param.text.data, (int)param.text.size,
                             SQLITE_STATIC);
}

static bool execute(struct sql_session *session, void *statement, const struct sql_value *params,
                    size_t count)
{
    if ((size_t)sqlite3_bind_parameter_count(statement) != count)
        return sql_fail(session, SQL_REFUSED, NULL,
                        "the query has a parameter of the database's own; write it as {name}");
    sqlite3_limit(database_of(session), SQLITE_LIMIT_LENGTH,
                  session->max_row_bytes ? (int)session->max_row_bytes : INT32_MAX);
    for (size_t i = 0; i < count; i++)
        if (bind(statement, (int)i + 1, params[i]) != SQLITE_OK)
            return fail(session);
    return true;
}

static enum sql_step step(struct sql_session *session, void *statement)
{
    int result = sqlite3_step(statement);
    if (result == SQLITE_ROW)
        return SQL_STEP_ROW;
    if (result != SQLITE_DONE)
        fail(session);
    sqlite3_reset(statement);
    return result == SQLITE_DONE ? SQL_STEP_END : SQL_STEP_FAILED;
}

static void abandon(struct sql_session *session, void *statement)
{
    (void)session;
    sqlite3_reset(statement);
}

/* A column holds any type; its declaration only says how to read what fits it. */
static struct sql_value value(struct sql_session *session, void *statement, size_t index,
                              const struct sql_column *column)
{
    sqlite3_value *cell = sqlite3_column_value(statement, (int)index);
    enum sql_type type = column ? column->type : SQL_TEXT;
    int stored = sqlite3_value_type(cell);
    if (stored == SQLITE_NULL)
        return (struct sql_value){SQL_NULL, TEXT("")};
    if (stored == SQLITE_FLOAT)
        return sql_value_of_float(sqlite3_value_double(cell), false, &session->scratch);
    if (stored == SQLITE_INTEGER) {
        int64_t integer = sqlite3_value_int64(cell);
        struct sql_value number = sql_value_of_integer(
            integer < 0 ? -(uint64_t)integer : (uint64_t)integer, integer < 0, &session->scratch);
        if (type == SQL_BOOLEAN && (integer == 0 || integer == 1))
            number.type = SQL_BOOLEAN;
        return number;
    }

    if (stored == SQLITE_BLOB)
        type = SQL_BINARY;
    else if (sqlite3_value_subtype(cell) == JSON_SUBTYPE)
        type = SQL_JSON;
    else if (type != SQL_JSON && type != SQL_DATETIME)
        type = SQL_TEXT;
    const void *data = stored == SQLITE_BLOB ? sqlite3_value_blob(cell) : sqlite3_value_text(cell);
    session->scratch.failed |= !data && sqlite3_errcode(database_of(session)) == SQLITE_NOMEM;
    return (struct sql_value){type, data ? (struct text){data, (size_t)sqlite3_value_bytes(cell)}
                                         : TEXT("")};
}

#define SCHEMA "coalesce(nullif(?1, ''), 'main')"

const struct sql_driver sqlite_driver = {
    /* In double quotes, a name that does not exist would be taken for a string. */
    .syntax = {.name_quote = '`', .bracket_names = true, .compares_rows = true},
    .times_are_text = true,
    .check_url = check_url,
    .connect = connect,
    .disconnect = disconnect,
    .begin = begin,
    .end = end,
    .describe = describe,
    .prepare = prepare,
    .release = release,
    .execute = execute,
    .step = step,
    .signature = signature,
    .value = value,
    .abandon = abandon,
    .learn_slots = sql_plan_probe_slots,
    .tables_query = "SELECT '', name FROM pragma_table_list WHERE schema = 'main'"
                    " AND type = 'table' AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name",
    /* The built-in collations fold no more than ASCII case and trailing spaces. */
    .columns_query = "SELECT c.name, '', 1, t.type = 'view'"
                     " FROM pragma_table_xinfo(?2, " SCHEMA ") c, pragma_table_list(?2) t"
                     " WHERE t.schema = " SCHEMA " COLLATE NOCASE AND c.hidden <> 1 ORDER BY c.cid",
    .indexes_query = "SELECT '', 1, 1, name, pk FROM pragma_table_xinfo(?2, " SCHEMA ") WHERE pk"
                     " UNION ALL SELECT i.name, 0, i.\"unique\", coalesce(c.name, ''), c.seqno"
                     " FROM pragma_index_list(?2, " SCHEMA ") i,"
                     " pragma_index_info(i.name, " SCHEMA ") c"
                     " WHERE i.origin <> 'pk' AND NOT i.partial ORDER BY 2 DESC, 3 DESC, 1, 5",
};
