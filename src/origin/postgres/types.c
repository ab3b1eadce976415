#include "origin/postgres/types.h"

#include <stdio.h>
#include <stdlib.h>

/* A column's `detail`. */
enum {
    IS_ARRAY = 1,
    IS_ZONED_TIME = 2,
};

static const struct {
    Oid oid;
    struct postgres_type type;
} common_types[] = {
    {16, {SQL_BOOLEAN, 0, "bool"}},
    {17, {SQL_BINARY, 0, "bytea"}},
    {20, {SQL_INTEGER, 0, "int8"}},
    {21, {SQL_INTEGER, 0, "int2"}},
    {23, {SQL_INTEGER, 0, "int4"}},
    {25, {SQL_TEXT, 0, "text"}},
    {26, {SQL_INTEGER, 0, "oid"}},
    {114, {SQL_JSON, 0, "json"}},
    {700, {SQL_NUMBER, 0, "float4"}},
    {701, {SQL_NUMBER, 0, "float8"}},
    {1042, {SQL_TEXT, 0, "bpchar"}},
    {1043, {SQL_TEXT, 0, "varchar"}},
    {1082, {SQL_DATE, 0, "date"}},
    {1083, {SQL_TIME, 0, "time"}},
    {1114, {SQL_DATETIME, 0, "timestamp"}},
    {1184, {SQL_INSTANT, 0, "timestamptz"}},
    {1266, {SQL_TEXT, IS_ZONED_TIME, "timetz"}},
    {1700, {SQL_NUMBER, 0, "numeric"}},
    {2950, {SQL_UUID, 0, "uuid"}},
    {3802, {SQL_JSON, 0, "jsonb"}},
};

/* Follows domains, and one array, to the type underneath. */
static const char type_query[] =
    "WITH RECURSIVE chain(oid, is_element, depth) AS (SELECT $1::oid, false, 0 UNION ALL"
    " SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,"
    " is_element OR typtype <> 'd', depth + 1 FROM chain JOIN pg_catalog.pg_type USING (oid)"
    " WHERE typtype = 'd' OR (typcategory = 'A' AND typdelim = ',' AND NOT is_element))"
    " SELECT oid, is_element, pg_catalog.format_type($1::oid, -1) FROM chain"
    " ORDER BY depth DESC LIMIT 1";

const struct postgres_type *postgres_type_common(int64_t oid, struct text name)
{
    for (size_t i = 0; i < COUNT_OF(common_types); i++) {
        if (common_types[i].oid == oid || text_equal(name, text_of(common_types[i].type.name)))
            return &common_types[i].type;
    }
    return NULL;
}

static bool find_common(int64_t oid, struct postgres_type *type)
{
    const struct postgres_type *common = postgres_type_common(oid, TEXT(""));
    if (common)
        *type = *common;
    return common != NULL;
}

struct search {
    struct postgres_type *type;
    struct arena *arena;
};

static bool visit_type(void *context, struct sql_session *session)
{
    struct search *search = context;
    int64_t oid = 0;
    text_to_integer(sql_session_value(session, 0, NULL).text, &oid);
    find_common(oid, search->type);
    if (text_equal(sql_session_value(session, 1, NULL).text, TEXT("t")))
        search->type->detail |= IS_ARRAY;
    search->type->name = arena_copy(search->arena, sql_session_value(session, 2, NULL).text);
    return search->type->name || sql_fail_memory(session);
}

bool postgres_type_find(struct sql_session *session, Oid oid, struct postgres_type *type,
                        struct arena *arena)
{
    if (find_common(oid, type))
        return true;
    *type = (struct postgres_type){SQL_TEXT, 0, "text"};
    char digits[12];
    snprintf(digits, sizeof digits, "%u", oid);
    struct sql_value param = {SQL_TEXT, text_of(digits)};
    return sql_session_run(session, &(struct sql_run){type_query, &param, 1, NULL, visit_type,
                                                      &(struct search){type, arena}});
}

bool postgres_type_is_array(const struct postgres_type *type)
{
    return type->detail & IS_ARRAY;
}

static bool drop_suffix(struct text *text, struct text suffix)
{
    bool found = text->size >= suffix.size &&
                 memcmp(text->data + text->size - suffix.size, suffix.data, suffix.size) == 0;
    text->size -= found ? suffix.size : 0;
    return found;
}

static int hex_digit(char digit)
{
    return (digit & 0xF) + (digit > '9' ? 9 : 0);
}

static struct text read_hex(struct text text, struct buffer *out)
{
    char *bytes = buffer_reserve(out, text.size / 2);
    for (size_t i = 2; bytes && i + 1 < text.size; i += 2)
        bytes[out->size++] = (char)(hex_digit(text.data[i]) << 4 | hex_digit(text.data[i + 1]));
    return buffer_text(out);
}

/* ISO 8601 counts 1 BC as the year 0, and signs a year outside 0 to 9999. */
static struct text read_date(struct text text, struct buffer *out)
{
    bool is_bc = drop_suffix(&text, TEXT(" BC"));
    drop_suffix(&text, TEXT("+00"));
    char *rest;
    long year = strtol(text.data, &rest, 10);
    if (!is_bc && year <= 9999)
        return text;
    year = is_bc ? 1 - year : year;
    buffer_printf(out, "%s%04ld", year < 0 ? "-" : year > 0 ? "+" : "", labs(year));
    buffer_append(out, (struct text){rest, text.size - (size_t)(rest - text.data)});
    return buffer_text(out);
}

/* Reads HH[:MM[:SS]]. */
static long read_seconds(const char *at, char **end)
{
    long seconds = strtol(at, end, 10) * 3600;
    for (long unit = 60; unit > 0 && **end == ':'; unit /= 60)
        seconds += strtol(*end + 1, end, 10) * unit;
    return seconds;
}

static struct text read_zoned_time(struct text text, struct buffer *out)
{
    enum {
        DAY = 24 * 3600
    };
    char *fraction, *end;
    long seconds = read_seconds(text.data, &fraction);
    const char *zone = fraction + strcspn(fraction, "+-");
    if (!*zone)
        return text;
    seconds = (seconds + DAY + read_seconds(zone + 1, &end) * (*zone == '+' ? -1 : 1)) % DAY;
    buffer_printf(out, "%02ld:%02ld:%02ld%.*sZ", seconds / 3600, seconds / 60 % 60, seconds % 60,
                  (int)(zone - fraction), fraction);
    return buffer_text(out);
}

/* A NUL follows `text`. */
static struct sql_value read_scalar(const struct sql_column *column, struct text text,
                                    struct buffer *scratch)
{
    enum sql_type type = column->type;
    scratch->size = 0;
    if (type == SQL_BINARY)
        text = read_hex(text, scratch);
    else if (type == SQL_DATE || type == SQL_DATETIME || type == SQL_INSTANT)
        text = read_date(text, scratch);
    else if (column->detail & IS_ZONED_TIME)
        text = read_zoned_time(text, scratch);
    return (struct sql_value){type, text};
}

/* Unquotes one element into `out`, and returns where it ends. */
static const char *read_element(const char *at, struct buffer *out)
{
    out->size = 0;
    if (*at != '"') {
        buffer_append(out, (struct text){at, strcspn(at, ",}")});
        return at + strcspn(at, ",}");
    }
    for (at++; *at && *at != '"'; at++) {
        at += *at == '\\' && at[1];
        buffer_append_byte(out, *at);
    }
    return at + (*at == '"');
}

static void write_array(struct buffer *out, const struct sql_column *column, const char *at)
{
    struct buffer element = {0}, scratch = {0};
    while (*at) {
        if (strchr("{,}", *at)) {
            buffer_append_byte(out, *at == '{' ? '[' : *at == '}' ? ']' : ',');
            at++;
            continue;
        }
        bool is_quoted = *at == '"';
        at = read_element(at, &element);
        if (!buffer_string(&element))
            break;
        struct sql_value value = {SQL_NULL, TEXT("")};
        if (is_quoted || !text_equal(buffer_text(&element), TEXT("NULL")))
            value = read_scalar(column, buffer_text(&element), &scratch);
        sql_value_write_json(out, value);
    }
    out->failed |= element.failed || scratch.failed;
    buffer_free(&element);
    buffer_free(&scratch);
}

struct sql_value postgres_value(const struct sql_column *column, struct text text,
                                struct buffer *scratch)
{
    if (!(column->detail & IS_ARRAY))
        return read_scalar(column, text, scratch);
    const char *start = strchr(text.data, '{'); /* bounds may come first, as in [0:1]={7,8} */
    if (!start)
        return (struct sql_value){SQL_TEXT, text}; /* int2vector and oidvector */
    scratch->size = 0;
    write_array(scratch, column, start);
    return (struct sql_value){SQL_JSON, buffer_text(scratch)};
}
