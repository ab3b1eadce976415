#include "cli/draft.h"

#include "config/url.h"
#include "origin/json.h"
#include "origin/sql/schema.h"

#include <ctype.h>

enum {
    MAX_CACHE_NAME_SIZE = 48,
    LINE_WIDTH = 80,
};

/* A JSON string is a YAML string too. $${ keeps ${ from being taken for a variable. */
static void write_scalar(struct buffer *out, const char *text)
{
    size_t plain = 0;
    while (isalnum((unsigned char)text[plain]) ||
           (plain > 0 && text[plain] && strchr("_.", text[plain])))
        plain++;
    if (plain > 0 && !text[plain] && !text_is(text_of(text), "null") &&
        !text_is(text_of(text), "none") && !text_is(text_of(text), "off")) {
        buffer_append(out, text_of(text));
        return;
    }
    struct buffer escaped = {0};
    for (const char *at = text; *at; at++) {
        if (at[0] == '$' && at[1] == '{')
            buffer_append_byte(&escaped, '$');
        buffer_append_byte(&escaped, *at);
    }
    json_write_string(out, buffer_text(&escaped));
    out->failed |= escaped.failed;
    buffer_free(&escaped);
}

/* Keeps a variable that the user gave as the whole password, unless it has a default. */
static void write_password(struct draft *draft, const char *typed)
{
    const char *start = strstr(typed, ":${"), *end = start ? start + 3 : NULL;
    while (end && (isalnum((unsigned char)*end) || *end == '_'))
        end++;
    if (end && end[0] == '}' && end[1] == '@')
        buffer_append(&draft->text, (struct text){start, (size_t)(end + 1 - start)});
    else
        buffer_printf(&draft->text, ":${%s}", draft->variable = "DB_PASSWORD");
}

static void write_server_url(struct draft *draft, const struct url *url, const char *typed)
{
    struct buffer *out = &draft->text;
    buffer_printf(out, "%s://", url->scheme);
    url_write_escaped(out, url->user, "");
    if (url->password)
        write_password(draft, typed);
    if (url->user || url->password)
        buffer_append_byte(out, '@');
    for (size_t i = 0; i < url->hosts.count; i++) {
        const struct address *host = &url->hosts.items[i];
        buffer_append(out, i ? TEXT(",") : TEXT(""));
        if (host->host && strchr(host->host, ':'))
            buffer_printf(out, "[%s]", host->host);
        else
            url_write_escaped(out, host->path ? host->path : host->host, "");
        if (host->port)
            buffer_printf(out, ":%u", host->port);
    }
    buffer_append_byte(out, '/');
    url_write_escaped(out, url->path, "");
    for (size_t i = 0; i < url->option_names.count; i++) {
        const char *name = url->option_names.items[i];
        buffer_printf(out, "%c%s=", i ? '&' : '?', name);
        if (strcmp(name, "password") == 0)
            buffer_printf(out, "${%s}", draft->variable = "DB_PASSWORD");
        else if (strcmp(name, "sslpassword") == 0)
            buffer_append(out, TEXT("${DB_KEY_PASSWORD}"));
        else
            url_write_escaped(out, url->option_values.items[i], "/");
    }
}

void draft_origin(struct draft *draft, const struct origin_config *origin, const char *typed)
{
    buffer_append(
        &draft->text,
        TEXT("# Whoever can reach Seawall can read the columns below. Remove the caches and\n"
             "# columns that you do not need, above all any that hold secrets.\n"
             "origins:\n  db:\n    url: "));
    if (origin->kind == ORIGIN_SQLITE)
        write_scalar(&draft->text, origin->url.shown);
    else
        write_server_url(draft, &origin->url, typed);
    buffer_append(&draft->text, TEXT("\ncaches:\n"));
}

/* Whether each column can be a placeholder, whose name has no colon, brace or space at its ends. */
static bool can_be_key(const struct sql_index *index)
{
    for (size_t i = 0; i < index->column_count; i++) {
        const char *name = index->columns[i];
        if (!*name || *name == ' ' || name[strlen(name) - 1] == ' ' || strpbrk(name, ":{}\t\r\n"))
            return false;
    }
    return index->is_unique && index->column_count <= CONFIG_MAX_PARAMS;
}

/* The table's name, without what a cache's may not have, and unlike every earlier cache's. */
static const char *name_cache(struct draft *draft, const char *table)
{
    size_t size = MIN(strlen(table), MAX_CACHE_NAME_SIZE);
    while ((table[size] & 0xC0) == 0x80) /* within a character */
        size--;
    char *base = arena_copy(&draft->arena, (struct text){table, size});
    for (char *at = base; at && *at; at++)
        if ((unsigned char)*at < 0x80 && !isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    const char *name = base;
    for (size_t number = 2; name; number++) {
        const char *heading = arena_printf(&draft->arena, "\n  %s:\n", name);
        const char *text = buffer_string(&draft->text);
        if (!heading || !text)
            return NULL;
        if (!strstr(strstr(text, "\ncaches:"), heading))
            break;
        name = arena_printf(&draft->arena, "%s_%zu", base, number);
    }
    return name;
}

static void write_cache(struct draft *draft, const char *name, const char *table_name,
                        const struct sql_table *table, const struct sql_index *index)
{
    struct buffer *out = &draft->text, key = {0};
    buffer_append(&key, text_of(name));
    for (size_t i = 0; i < index->column_count; i++)
        buffer_printf(&key, ":{%s}", index->columns[i]);
    buffer_printf(out, "  %s:\n    key: ", name);
    write_scalar(out, buffer_string(&key) ? key.data : "");
    out->failed |= key.failed;
    buffer_free(&key);

    buffer_append(out, TEXT("\n    origin: db\n    table: "));
    write_scalar(out, table_name);
    size_t line_start = out->size;
    buffer_append(out, TEXT("\n    columns: ["));
    for (const struct sql_table_column *column = table->columns; column; column = column->next) {
        write_scalar(out, column->name);
        bool is_full = out->size - line_start > LINE_WIDTH;
        line_start = is_full ? out->size : line_start;
        buffer_append(out, !column->next ? TEXT("]\n") : is_full ? TEXT(",\n      ") : TEXT(", "));
    }
    draft->cache_count++;
}

/* A key is text, so a column of 16 bytes is reached as a UUID. */
static bool write_params(struct draft *draft, struct sql_session *session,
                         const struct sql_table *table, const struct sql_index *index)
{
    struct buffer *out = &draft->text, select = {0};
    for (size_t i = 0; i < index->column_count; i++) {
        buffer_append(&select, i ? TEXT(", ") : TEXT("SELECT "));
        sql_write_name(&select, &session->driver->syntax, text_of(index->columns[i]));
    }
    buffer_printf(&select, " FROM %s", table->quoted);
    struct sql_shape shape;
    bool done = sql_session_describe(session, &select, &shape, &draft->arena), has_any = false;
    buffer_free(&select);
    for (size_t i = 0; done && i < shape.count; i++) {
        if (shape.columns[i].size != UUID_BYTES)
            continue;
        buffer_append(out, has_any ? TEXT("      ") : TEXT("    params:\n      "));
        write_scalar(out, index->columns[i]);
        buffer_append(out, TEXT(": uuid\n"));
        has_any = true;
    }
    return done || sql_session_is_usable(session);
}

struct step {
    struct draft *draft;
    struct sql_table_name *table;
};

static bool list_tables(void *context, struct sql_session *session)
{
    struct step *step = context;
    return sql_table_list(session, &step->table, &step->draft->arena);
}

static bool add_table(void *context, struct sql_session *session)
{
    const struct step *step = context;
    struct draft *draft = step->draft;
    const char *table_name = step->table->name;
    struct sql_table table;
    if (!sql_table_read(session, table_name, &table, &draft->arena))
        return false;
    const struct sql_index *index = table.indexes;
    while (index && !can_be_key(index))
        index = index->next;

    if (!index || draft->cache_count == CONFIG_MAX_CACHES) {
        buffer_append(&draft->text, TEXT("  # Left out: "));
        write_scalar(&draft->text, table_name);
        buffer_printf(&draft->text, ", as %s.\n",
                      index ? "a file can have no more caches" : "it has no primary or unique key");
        return true;
    }
    const char *name = name_cache(draft, table_name);
    if (!name)
        return sql_fail_memory(session);
    write_cache(draft, name, table_name, &table, index);
    return write_params(draft, session, &table, index);
}

bool draft_caches(struct draft *draft, struct sql_session *session)
{
    struct step step = {draft, NULL};
    bool done = sql_session_work(session, list_tables, &step);
    for (; done && step.table; step.table = step.table->next)
        done = sql_session_work(session, add_table, &step);
    return done && (!draft->text.failed || sql_fail_memory(session));
}

void draft_free(struct draft *draft)
{
    buffer_free(&draft->text);
    arena_free(&draft->arena);
}
