/*
 * The drivers' catalog queries. Those on one table take its schema, which may be empty, and its
 * name. A truth is 1 or 0.
 *
 *   tables_query   schema (empty if the name needs none), table
 *   columns_query  column, collation, whether key_fold covers it, whether this is a view,
 *                  and with a collation, the number of the fence that it needs
 *   indexes_query  index, whether primary, whether unique, column; a row for each column
 *   recollation_query, which also takes a column: what follows ALTER TABLE to give it a collation
 *                  that key_fold covers; no row if its type is what key_fold lacks
 */
#include "origin/sql/schema.h"

#include <strings.h>

struct reading {
    struct arena *arena;
    struct sql_table *table;
    struct sql_table_column **next_column;
    struct sql_index *index;
    struct sql_table_name **next_name;
};

static const char *copy_value(struct reading *reading, struct sql_session *session, size_t index)
{
    return arena_copy(reading->arena, sql_session_value(session, index, NULL).text);
}

static bool is_true(struct sql_session *session, size_t index)
{
    return text_equal(sql_session_value(session, index, NULL).text, TEXT("1"));
}

static bool visit_column(void *context, struct sql_session *session)
{
    struct reading *reading = context;
    struct sql_table_column *column = arena_allocate(reading->arena, 1, sizeof *column);
    if (!column || !(column->name = copy_value(reading, session, 0)) ||
        !(column->collation = copy_value(reading, session, 1)))
        return sql_fail_memory(session);
    column->folds = is_true(session, 2);
    int64_t fence;
    if (*column->collation && text_to_integer(sql_session_value(session, 4, NULL).text, &fence))
        column->fence = (enum fence)fence;
    reading->table->is_view = is_true(session, 3);
    *reading->next_column = column;
    reading->next_column = &column->next;
    return true;
}

static bool visit_index(void *context, struct sql_session *session)
{
    struct reading *reading = context;
    struct sql_index *index = reading->index;
    if (!index || !text_equal(sql_session_value(session, 0, NULL).text, text_of(index->name))) {
        index = arena_allocate(reading->arena, 1, sizeof *index);
        if (!index || !(index->name = copy_value(reading, session, 0)))
            return sql_fail_memory(session);
        index->is_primary = is_true(session, 1);
        index->is_unique = is_true(session, 2);
        *(reading->index ? &reading->index->next : &reading->table->indexes) = index;
        reading->index = index;
    }
    if (index->column_count == COUNT_OF(index->columns))
        return true;
    return (index->columns[index->column_count++] = copy_value(reading, session, 3)) ||
           sql_fail_memory(session);
}

/* Unquotes one part of a name into `out`, and returns where it ends. */
static const char *read_name(const char *at, struct buffer *out)
{
    if (*at != '"' && *at != '`') {
        buffer_append(out, (struct text){at, strcspn(at, ".")});
        return at + strcspn(at, ".");
    }
    char quote = *at++;
    for (; *at && (*at != quote || *++at == quote); at++)
        buffer_append_byte(out, *at);
    return at;
}

bool sql_table_split(const char *name, struct buffer *schema, struct buffer *own)
{
    const char *end = read_name(name, own);
    if (*end == '.') {
        buffer_append(schema, buffer_text(own));
        own->size = 0;
        end = read_name(end + 1, own);
    }
    return !*end;
}

void sql_table_quote(struct buffer *out, const struct sql_syntax *syntax, const char *name)
{
    struct buffer schema = {0}, own = {0};
    sql_table_split(name, &schema, &own);
    if (schema.size > 0) {
        sql_write_name(out, syntax, buffer_text(&schema));
        buffer_append_byte(out, '.');
    }
    sql_write_name(out, syntax, buffer_text(&own));
    out->failed |= schema.failed || own.failed;
    buffer_free(&schema);
    buffer_free(&own);
}

bool sql_table_read(struct sql_session *session, const char *name, struct sql_table *table,
                    struct arena *arena)
{
    const struct sql_driver *driver = session->driver;
    struct buffer schema = {0}, own = {0}, quoted = {0};
    bool is_name = sql_table_split(name, &schema, &own);
    sql_table_quote(&quoted, &driver->syntax, name);
    *table = (struct sql_table){.quoted = arena_copy(arena, buffer_text(&quoted))};

    struct reading reading = {arena, table, .next_column = &table->columns};
    struct sql_value first = {SQL_TEXT, buffer_text(&schema)},
                     second = {SQL_TEXT, buffer_text(&own)};
    struct sql_value params[] = {first, second, first, second};
    struct sql_run columns = {
        driver->columns_query, params,  driver->columns_query_repeats ? 4 : 2, NULL,
        visit_column,          &reading};
    struct sql_run indexes = {driver->indexes_query, params, 2, NULL, visit_index, &reading};
    bool done = ((table->quoted && !schema.failed && !own.failed && !quoted.failed) ||
                 sql_fail_memory(session)) &&
                sql_session_run(session, &columns) &&
                ((table->columns && is_name) ||
                 sql_fail(session, SQL_REFUSED, NULL,
                          "table '%s' does not exist, or this user may not see it", name)) &&
                sql_session_run(session, &indexes);
    buffer_free(&schema);
    buffer_free(&own);
    buffer_free(&quoted);
    return done;
}

static bool visit_clause(void *clause, struct sql_session *session)
{
    buffer_append(clause, sql_session_value(session, 0, NULL).text);
    return true;
}

bool sql_table_recollate(struct sql_session *session, const char *name, const char *column,
                         struct buffer *clause)
{
    struct buffer schema = {0}, own = {0};
    sql_table_split(name, &schema, &own);
    struct sql_value params[] = {{SQL_TEXT, buffer_text(&schema)},
                                 {SQL_TEXT, buffer_text(&own)},
                                 {SQL_TEXT, text_of(column)}};
    struct sql_run run = {
        session->driver->recollation_query, params, 3, NULL, visit_clause, clause};
    bool done = ((!schema.failed && !own.failed) || sql_fail_memory(session)) &&
                sql_session_run(session, &run) &&
                (buffer_string(clause) || sql_fail_memory(session));
    buffer_free(&schema);
    buffer_free(&own);
    return done;
}

const struct sql_table_column *sql_table_column(const struct sql_table *table, const char *name)
{
    const struct sql_table_column *found = NULL;
    for (const struct sql_table_column *column = table->columns; column; column = column->next)
        if ((found ? strcmp : strcasecmp)(column->name, name) == 0)
            found = column;
    return found;
}

static void write_part(struct buffer *out, struct text part)
{
    if (memchr(part.data, '.', part.size) || (part.size > 0 && strchr("\"`", part.data[0])))
        sql_write_name(out, &(struct sql_syntax){.name_quote = '"'}, part);
    else
        buffer_append(out, part);
}

static bool visit_table(void *context, struct sql_session *session)
{
    struct reading *reading = context;
    struct buffer text = {0};
    write_part(&text, sql_session_value(session, 0, NULL).text);
    if (text.size > 0)
        buffer_append_byte(&text, '.');
    write_part(&text, sql_session_value(session, 1, NULL).text);

    struct sql_table_name *item = arena_allocate(reading->arena, 1, sizeof *item);
    bool done =
        item && !text.failed && (item->name = arena_copy(reading->arena, buffer_text(&text)));
    buffer_free(&text);
    if (!done)
        return sql_fail_memory(session);
    *reading->next_name = item;
    reading->next_name = &item->next;
    return true;
}

bool sql_table_list(struct sql_session *session, struct sql_table_name **names, struct arena *arena)
{
    *names = NULL;
    struct reading reading = {arena, .next_name = names};
    return sql_session_run(session, &(struct sql_run){session->driver->tables_query,
                                                      .visit = visit_table, .context = &reading});
}
