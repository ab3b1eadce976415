/*
 * Each page begins after the last key of the one before, in the order of an index where there is
 * one, so a whole scan costs one pass. The cursor is that key: for each column a `struct
 * sql_value`, whose pointer means nothing, and then its bytes.
 */
#include "origin/sql/scan.h"

#include "origin/sql/fetch.h"

struct page {
    const struct cache_config *source;
    struct scan *scan;
    struct arena arena;
    struct buffer relation; /* what follows FROM */
    const char *names[CONFIG_MAX_PARAMS];
    bool folds[CONFIG_MAX_PARAMS];
    size_t order[CONFIG_MAX_PARAMS]; /* the placeholders, as the page is sorted */
    struct sql_shape shape;

    struct sql_value params[CONFIG_MAX_PARAMS * (CONFIG_MAX_PARAMS + 1) / 2];
    size_t param_count;
    size_t rows;
    struct buffer key, cursor;
};

static void follow_index(struct page *page, const struct sql_index *index)
{
    size_t count = page->source->param_count;
    for (; index; index = index->next) {
        size_t order[CONFIG_MAX_PARAMS], found = 0;
        for (size_t place = 0; place < MIN(count, index->column_count); place++)
            for (size_t i = 0; i < count && found == place; i++)
                if (strcmp(index->columns[place], page->names[i]) == 0)
                    order[found++] = i;
        if (found == count) {
            memcpy(page->order, order, count * sizeof *order);
            return;
        }
    }
}

static bool read_table(struct page *page, struct sql_session *session)
{
    const struct cache_config *source = page->source;
    struct sql_table table;
    if (!sql_table_read(session, source->table, &table, &page->arena))
        return false;
    for (size_t i = 0; i < source->param_count; i++) {
        const struct sql_table_column *column =
            sql_plan_find_column(session, source, &table, source->params[i].name);
        if (!column)
            return false;
        page->names[i] = column->name;
        page->folds[i] = column->folds;
    }
    follow_index(page, table.indexes);
    buffer_append(&page->relation, text_of(table.quoted));
    return true;
}

static bool read_query(struct page *page, struct sql_session *session)
{
    const struct cache_config *source = page->source;
    struct sql_query query;
    struct error error;
    if (!sql_query_parse(&query, source->query, source, &session->driver->syntax, &page->arena,
                         &error))
        return sql_fail(session, SQL_REFUSED, NULL, "the query %s", error.message);
    sql_query_write(&page->relation, &query, 0, query.count, NULL);
    struct sql_shape shape;
    if (!sql_session_describe(session, &page->relation, &shape, &page->arena))
        return false;
    if (shape.count != source->param_count)
        return sql_fail(session, SQL_REFUSED, NULL,
                        "the query must give one column for each placeholder of %s, but gives %zu",
                        source->key, shape.count);
    for (size_t i = 0; i < shape.count; i++) {
        page->names[i] = shape.columns[i].name;
        if (shape.columns[i].type == SQL_TEXT &&
            !sql_query_folds(session, &query, page->names[i], &page->folds[i]))
            return false;
    }
    buffer_clear(&page->relation);
    buffer_append_byte(&page->relation, '(');
    sql_query_write(&page->relation, &query, 0, query.count, NULL);
    buffer_append_byte(&page->relation, ')');
    return true;
}

static void write_column(struct buffer *out, const struct page *page,
                         const struct sql_syntax *syntax, const char *before, size_t param)
{
    buffer_printf(out, "%st.", before);
    sql_write_name(out, syntax, text_of(page->names[param]));
}

static void write_param(struct buffer *out, struct page *page, const struct sql_syntax *syntax,
                        const char *before, struct sql_value value)
{
    page->params[page->param_count++] = value;
    if (syntax->numbered_marks)
        buffer_printf(out, "%s$%zu", before, page->param_count);
    else
        buffer_printf(out, "%s?", before);
}

static void write_start(struct buffer *out, struct page *page, const struct sql_syntax *syntax)
{
    size_t count = page->source->param_count;
    struct sql_value last[CONFIG_MAX_PARAMS];
    const char *at = page->scan->cursor->data;
    for (size_t i = 0; i < count; i++) {
        memcpy(&last[i], at, sizeof last[i]);
        last[i].text.data = at + sizeof last[i];
        at = last[i].text.data + last[i].text.size;
    }
    if (syntax->compares_rows) {
        for (size_t i = 0; i < count; i++)
            write_column(out, page, syntax, i ? ", " : " AND (", page->order[i]);
        for (size_t i = 0; i < count; i++)
            write_param(out, page, syntax, i ? ", " : ") > (", last[page->order[i]]);
    } else {
        for (size_t end = 0; end < count; end++) {
            for (size_t i = 0; i <= end; i++) {
                write_column(out, page, syntax,
                             i     ? " AND "
                             : end ? " OR "
                                   : " AND (",
                             page->order[i]);
                write_param(out, page, syntax, i < end ? " = " : " > ", last[page->order[i]]);
            }
        }
    }
    buffer_append_byte(out, ')');
}

static void write_page(struct buffer *out, struct page *page, const struct sql_syntax *syntax)
{
    size_t count = page->source->param_count;
    for (size_t i = 0; i < count; i++)
        write_column(out, page, syntax, i ? ", " : "SELECT DISTINCT ", i);
    buffer_append(out, TEXT(" FROM "));
    buffer_append(out, buffer_text(&page->relation));
    out->failed |= page->relation.failed;
    for (size_t i = 0; i < count; i++) {
        write_column(out, page, syntax, i ? " AND " : " t WHERE ", i);
        buffer_append(out, TEXT(" IS NOT NULL"));
    }
    if (page->scan->cursor)
        write_start(out, page, syntax);
    for (size_t i = 0; i < count; i++)
        write_column(out, page, syntax, i ? ", " : " ORDER BY ", page->order[i]);
    buffer_printf(out, " LIMIT %zu", page->scan->limit);
}

static void write_cursor(struct page *page, struct sql_session *session)
{
    for (size_t i = 0; i < page->source->param_count; i++) {
        struct sql_value value = sql_fetch_key_value(session, &page->shape, i);
        page->key.size = 0;
        sql_value_write_bytes(&page->key, value);
        value.text = buffer_text(&page->key);
        buffer_append(&page->cursor, (struct text){(const char *)&value, sizeof value});
        buffer_append(&page->cursor, value.text);
    }
}

static bool visit(void *context, struct sql_session *session)
{
    struct page *page = context;
    if (sql_fetch_write_key(&page->key, session, page->source, &page->shape, 0) &&
        !page->key.failed)
        page->scan->visit(page->scan, buffer_text(&page->key));
    if (++page->rows == page->scan->limit)
        write_cursor(page, session);
    return true;
}

static bool accept(void *context, uint64_t signature)
{
    const struct page *page = context;
    return signature == page->shape.signature;
}

static bool is_exact(const struct page *page)
{
    for (size_t i = 0; i < page->source->param_count; i++) {
        enum sql_type type = page->shape.columns[i].type;
        /* A query may order a packed UUID's bytes otherwise than its list of keys. */
        bool is_uuid = page->source->params[i].type == PARAM_UUID &&
                       (type != SQL_BINARY || page->source->table);
        if (!page->folds[i] && !is_uuid && type != SQL_INTEGER && type != SQL_UUID)
            return false;
    }
    return true;
}

static bool finish(struct page *page, struct sql_session *session)
{
    struct scan *scan = page->scan;
    struct blob *cursor = blob_copy(buffer_text(&page->cursor));
    if (!cursor || page->cursor.failed || page->key.failed) {
        blob_release(cursor);
        return sql_fail_memory(session);
    }
    blob_release(scan->cursor);
    scan->cursor = cursor;
    scan->finished = page->rows < scan->limit;
    scan->is_exact = is_exact(page);
    return true;
}

bool sql_scan(struct sql_session *session, const struct cache_config *source, struct scan *scan)
{
    struct page page = {.source = source, .scan = scan};
    for (size_t i = 0; i < source->param_count; i++)
        page.order[i] = i;
    struct buffer text = {0};
    bool done = source->table ? read_table(&page, session) : read_query(&page, session);
    if (done)
        write_page(&text, &page, &session->driver->syntax);
    done = done && sql_session_describe(session, &text, &page.shape, &page.arena);

    struct sql_run run = {text.data, page.params, page.param_count, accept, visit, &page};
    /* The statement may have been prepared before the schema changed; failing drops it. */
    done = done &&
           (sql_session_run(session, &run) ||
            (session->failure == SQL_STALE && page.rows == 0 && sql_session_run(session, &run))) &&
           finish(&page, session);
    buffer_free(&text);
    buffer_free(&page.relation);
    buffer_free(&page.key);
    buffer_free(&page.cursor);
    arena_free(&page.arena);
    return done;
}
