/* The driver for MySQL and MariaDB. Rows come one at a time, so that a huge result is never held.
 */
#include "base/hash.h"
#include "origin/mysql/cell.h"
#include "origin/mysql/forms.h"
#include "origin/mysql/link.h"

#include <errmsg.h>
#include <inttypes.h>
#include <mysqld_error.h>
#include <stdio.h>
#include <stdlib.h>

/* MySQL's own, which MariaDB's headers lack. */
enum {
    MYSQL_QUERY_TIMEOUT = 3024,
    MYSQL_CANNOT_CONVERT_STRING = 3854,
    MYSQL_IMPOSSIBLE_STRING_CONVERSION = 3988,
    MYSQL_CLIENT_INTERACTION_TIMEOUT = 4031,
};

enum {
    NET_PACKET_REFUSED = 1 /* in the library's net.error, where a failed read is 2 */
};

struct link {
    MYSQL *mysql;
    /* For the statement that is running: first its parameters, then its columns. */
    MYSQL_BIND *binds;
    struct mysql_cell *cells;
    size_t capacity;
    const struct sql_value *params;
    size_t param_count;
};

static enum sql_failure classify(unsigned code)
{
    switch (code) {
    case ER_STATEMENT_TIMEOUT:
    case ER_LOCK_WAIT_TIMEOUT:
    case MYSQL_QUERY_TIMEOUT:
        return SQL_TIMED_OUT;
    case ER_CANT_AGGREGATE_2COLLATIONS: /* a character that the column's set lacks */
    case ER_CANT_AGGREGATE_3COLLATIONS:
    case ER_CANT_AGGREGATE_NCOLLATIONS:
    case MYSQL_CANNOT_CONVERT_STRING:
    case MYSQL_IMPOSSIBLE_STRING_CONVERSION:
    case ER_WRONG_VALUE:
    case ER_WRONG_ARGUMENTS:
        return SQL_BAD_KEY;
    case ER_NO_SUCH_TABLE:
    case ER_BAD_FIELD_ERROR:
    case ER_VIEW_INVALID:
    case ER_NEED_REPREPARE:
    case ER_TABLE_DEF_CHANGED:
    case ER_UNKNOWN_STMT_HANDLER:
        return SQL_STALE;
    case ER_SERVER_SHUTDOWN:
    case ER_CONNECTION_KILLED:
    case ER_NET_READ_INTERRUPTED:
    case MYSQL_CLIENT_INTERACTION_TIMEOUT:
        return SQL_BROKEN;
    default:
        return IS_MYSQL_ERROR(code) || IS_MARIADB_ERROR(code) ? SQL_BROKEN : SQL_REFUSED;
    }
}

/* `statement` is NULL for a failure of the connection's own. */
static bool fail(struct sql_session *session, MYSQL_STMT *statement)
{
    MYSQL *mysql = ((struct link *)session->link)->mysql;
    bool is_own = statement && mysql_stmt_errno(statement); /* not so for one among the rows */
    unsigned code = is_own ? mysql_stmt_errno(statement) : mysql_errno(mysql);
    /* The library calls it a lost connection too when it refuses a packet. */
    if (mysql->net.error == NET_PACKET_REFUSED)
        return sql_fail(session, SQL_TOO_LARGE, NULL, "a row is too large");
    char digits[12];
    snprintf(digits, sizeof digits, "%u", code);
    return sql_fail(session, classify(code), digits, "%s",
                    is_own ? mysql_stmt_error(statement) : mysql_error(mysql));
}

static bool connect(struct sql_session *session)
{
    struct link *link = session->link = calloc(1, sizeof *link);
    if (!link)
        return sql_fail_memory(session);
    link->mysql = mysql_link_open(session->url, &session->watch, &session->error);
    if (!link->mysql)
        return false;
    /* Without autocommit, every load would see the database as the first one did. */
    char settings[256];
    int64_t timeout_ms = MIN(session->timeout_ms, INT32_MAX);
    bool is_mariadb = mariadb_connection(link->mysql);
    snprintf(settings, sizeof settings,
             "SET NAMES utf8mb4, autocommit = 1, time_zone = '+00:00',"
             " sql_select_limit = 18446744073709551615, %s = %" PRId64 "%s",
             is_mariadb ? "max_statement_time" : "max_execution_time", timeout_ms,
             is_mariadb ? " / 1000" : "");
    return (mysql_query(link->mysql, settings) == 0 &&
            mysql_query(link->mysql,
                        "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY") ==
                0) ||
           fail(session, NULL);
}

static void disconnect(struct sql_session *session)
{
    struct link *link = session->link;
    mysql_close(link->mysql);
    free(link->binds);
    free(link->cells);
    free(link);
}

static void *prepare(struct sql_session *session, const char *text)
{
    MYSQL_STMT *statement = mysql_stmt_init(((struct link *)session->link)->mysql);
    if (statement && mysql_stmt_prepare(statement, text, strlen(text)) == 0)
        return statement;
    fail(session, statement);
    if (statement)
        mysql_stmt_close(statement);
    return NULL;
}

static void release(struct sql_session *session, void *statement)
{
    (void)session;
    mysql_stmt_close(statement);
}

static uint64_t signature(struct sql_session *session, void *statement)
{
    (void)session;
    const MYSQL_FIELD *fields = mariadb_stmt_fetch_fields(statement);
    uint64_t sum = 0;
    for (unsigned i = 0; i < mysql_stmt_field_count(statement); i++) {
        /* Until a statement runs, the server only guesses the type of a selected parameter. */
        bool is_column = *fields[i].org_name;
        sum =
            hash_text(text_of(fields[i].name), sum + (is_column ? mysql_cell_type(&fields[i]) : 0));
    }
    return sum;
}

static bool describe(struct sql_session *session, const char *text, struct sql_shape *shape,
                     struct arena *arena)
{
    MYSQL_STMT *statement = prepare(session, text);
    if (!statement)
        return false;
    const MYSQL_FIELD *fields = mariadb_stmt_fetch_fields(statement);
    shape->count = mysql_stmt_field_count(statement);
    shape->signature = signature(session, statement);
    bool done = (shape->columns = arena_allocate(arena, shape->count + 1, sizeof *shape->columns));
    for (size_t i = 0; done && i < shape->count; i++) {
        shape->columns[i].type = mysql_cell_type(&fields[i]);
        shape->columns[i].size = shape->columns[i].type == SQL_BINARY ? fields[i].length : 0;
        done = (shape->columns[i].name = arena_copy(arena, text_of(fields[i].name)));
    }
    mysql_stmt_close(statement);
    return done || sql_fail_memory(session);
}

static bool make_room(struct link *link, size_t count)
{
    if (count <= link->capacity)
        return true;
    free(link->binds);
    free(link->cells);
    link->binds = calloc(count, sizeof *link->binds);
    link->cells = calloc(count, sizeof *link->cells);
    link->capacity = link->binds && link->cells ? count : 0;
    return link->capacity > 0;
}

static bool execute(struct sql_session *session, void *statement, const struct sql_value *params,
                    size_t count)
{
    struct link *link = session->link;
    if (mysql_stmt_param_count(statement) != count)
        return sql_fail(session, SQL_REFUSED, NULL,
                        "a placeholder stands where the server sees only text");
    if (!make_room(link, count))
        return sql_fail_memory(session);
    /* A row is one packet. The library reads its option for this only when it connects. */
    link->mysql->net.max_packet_size = session->max_row_bytes ? session->max_row_bytes : INT32_MAX;
    link->params = params;
    link->param_count = count;
    for (size_t i = 0; i < count; i++)
        link->binds[i] = mysql_cell_bind_param(&link->cells[i], params[i]);
    if (mysql_stmt_bind_param(statement, link->binds) != 0 || mysql_stmt_execute(statement) != 0)
        return fail(session, statement);

    unsigned column_count = mysql_stmt_field_count(statement);
    if (!make_room(link, column_count))
        return sql_fail(session, SQL_BROKEN, NULL, "out of memory"); /* rows are on their way */
    for (unsigned i = 0; i < column_count; i++)
        link->binds[i] =
            mysql_cell_bind_column(&link->cells[i], &mariadb_stmt_fetch_fields(statement)[i]);
    return mysql_stmt_bind_result(statement, link->binds) == 0 || fail(session, statement);
}

static bool quotes_a_param(const struct link *link, struct text message)
{
    const char *open = memchr(message.data, '\'', message.size);
    const char *close = memrchr(message.data, '\'', message.size);
    for (size_t i = 0; open != close && i < link->param_count; i++) {
        /* The server shortens a long value. */
        struct text param = link->params[i].text;
        size_t size = MIN(param.size, 32);
        if ((size_t)(close - open) > size && memcmp(open + 1, param.data, size) == 0 &&
            (size < param.size || open[size + 1] == '\''))
            return true;
    }
    return false;
}

/* Where a placeholder's type is not known, the server reads `7abc` as 7 and only warns of it. */
static bool check_warnings(struct sql_session *session)
{
    const struct link *link = session->link;
    if (mysql_warning_count(link->mysql) == 0)
        return true;
    MYSQL_RES *warnings =
        mysql_query(link->mysql, "SHOW WARNINGS") == 0 ? mysql_store_result(link->mysql) : NULL;
    bool sound = warnings || fail(session, NULL);
    for (MYSQL_ROW row; sound && (row = mysql_fetch_row(warnings));)
        if (strtol(row[1], NULL, 10) == ER_TRUNCATED_WRONG_VALUE &&
            quotes_a_param(link, text_of(row[2])))
            sound = sql_fail(session, SQL_BAD_KEY, row[1], "%s", row[2]);
    mysql_free_result(warnings);
    return sound;
}

static enum sql_step step(struct sql_session *session, void *statement)
{
    int result = mysql_stmt_fetch(statement);
    if (result == 0 || result == MYSQL_DATA_TRUNCATED)
        return SQL_STEP_ROW;
    bool done = result == MYSQL_NO_DATA ? check_warnings(session) : fail(session, statement);
    return done ? SQL_STEP_END : SQL_STEP_FAILED;
}

static struct sql_value value(struct sql_session *session, void *statement, size_t index,
                              const struct sql_column *column)
{
    const struct link *link = session->link;
    return mysql_cell_read(statement, (unsigned)index, &link->cells[index],
                           column ? column->type : SQL_UNKNOWN, &session->scratch);
}

/* Those that core/letters.c names, and the stricter ones of their families. */
#define FOLDED_COLLATIONS \
    "'_bin$|^(utf8|ascii)[^_]*_(general|unicode|unicode_520|(0900|uca1400)_a[is])_c[is]$'"
/* Those that equate only kin (core/kin.c). */
#define KIN_COLLATIONS                                                                             \
    "'^(utf|ucs2|ascii|latin[157]|gbk|gb2312|cp125[06]|cp1251_(gen|ukr)|cp[89]|koi8|greek|hebrew|" \
    "euc|[su]jis)'"
#define OF_TABLE " WHERE table_schema = coalesce(nullif(?, ''), database()) AND table_name = ?"

const struct sql_driver mysql_driver = {
    .syntax = {.name_quote = '`', .backslash_strings = true, .hash_comments = true},
    .has_unsigned = true,
    .check_url = mysql_link_check_url,
    .connect = connect,
    .disconnect = disconnect,
    .describe = describe,
    .prepare = prepare,
    .release = release,
    .execute = execute,
    .step = step,
    .signature = signature,
    .value = value,
    .learn_slots = sql_plan_probe_slots,
    .forms = mysql_forms,
    .tables_query =
        "SELECT '', table_name FROM information_schema.tables WHERE"
        " table_schema = database() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"
        " ORDER BY table_name",
    .columns_query =
        "SELECT column_name, coalesce(collation_name, ''),"
        " coalesce(collation_name RLIKE " FOLDED_COLLATIONS ", data_type = 'varbinary')"
        " AND data_type NOT IN ('enum', 'set'),"
        " EXISTS (SELECT 1 FROM information_schema.views" OF_TABLE "),"
        " CASE WHEN collation_name RLIKE " FOLDED_COLLATIONS " THEN 0"
        " WHEN collation_name RLIKE " KIN_COLLATIONS " THEN 1 ELSE 2 END"
        " FROM information_schema.columns" OF_TABLE " ORDER BY ordinal_position",
    .columns_query_repeats = true,
    .indexes_query =
        "SELECT index_name, index_name = 'PRIMARY', non_unique = 0,"
        " coalesce(column_name, '') FROM information_schema.statistics" OF_TABLE
        " AND index_type IN ('BTREE', 'HASH') ORDER BY 2 DESC, 3 DESC, 1, seq_in_index",
    /* MODIFY drops what it does not repeat. MariaDB shows a default as SQL, MySQL as its value. */
    .recollation_query =
        "SELECT concat('MODIFY `', replace(column_name, '`', '``'), '` ', column_type,"
        " ' COLLATE utf8mb4_', if(collation_name LIKE '%_ci', 'unicode_ci', 'bin'),"
        " if(is_nullable = 'NO', ' NOT NULL', ''), if(column_default IS NULL, '',"
        " concat(' DEFAULT ', if(version() LIKE '%MariaDB%', column_default,"
        " quote(column_default)))), if(column_comment = '', '',"
        " concat(' COMMENT ', quote(column_comment)))) FROM information_schema.columns" OF_TABLE
        " AND column_name = ? AND data_type NOT IN ('enum', 'set') AND extra = ''",
};
