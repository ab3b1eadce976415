#include "feed/lookup.h"

#include <strings.h>
#include <utf8proc.h>

struct lookup {
    struct changes *changes;
    const struct rule *rule;
    struct buffer *keys;
    size_t found;

    struct arena arena;
    struct sql_query query;
    struct sql_value *params;
    struct sql_shape shape;
    size_t columns[CONFIG_MAX_PARAMS]; /* for each of the cache's placeholders */
    struct buffer text, values;
};

bool lookup_validate(const struct sql_driver *driver, const struct config *config,
                     const struct rule *rule, struct error *error)
{
    const struct cache_config *lookup = rule->watch->lookup;
    struct arena arena = {0};
    bool valid = sql_query_parse(&(struct sql_query){0}, lookup->query, lookup, &driver->syntax,
                                 &arena, error);
    arena_free(&arena);
    return valid || FAIL(error, "%s:%d: the keys query of cache '%s' %s", config->file,
                         lookup->line, lookup->name, error->message);
}

static bool write_statement(struct lookup *lookup, struct sql_session *session)
{
    const struct cache_config *config = lookup->rule->watch->lookup;
    const struct sql_syntax *syntax = &session->driver->syntax;
    if (!sql_query_parse(&lookup->query, config->query, config, syntax, &lookup->arena,
                         &session->error))
        return sql_fail_memory(session);
    size_t count = lookup->query.slot_count;
    const char **marks = arena_allocate(&lookup->arena, count + 1, sizeof *marks);
    lookup->params = arena_allocate(&lookup->arena, count + 1, sizeof *lookup->params);
    bool ok = marks && lookup->params;
    for (size_t i = 0; ok && i < count; i++)
        ok =
            (marks[i] = syntax->numbered_marks ? arena_printf(&lookup->arena, "$%zu", i + 1) : "?");
    buffer_clear(&lookup->text);
    if (ok)
        sql_query_write(&lookup->text, &lookup->query, 0, lookup->query.count, marks);
    return ok || sql_fail_memory(session);
}

/* By name if every placeholder has a column of its name, and otherwise in order. */
static bool match_columns(struct lookup *lookup, struct sql_session *session)
{
    const struct cache_config *cache = lookup->rule->cache;
    size_t named = 0;
    for (size_t i = 0; i < cache->param_count; i++) {
        size_t at = 0;
        while (at < lookup->shape.count &&
               strcasecmp(lookup->shape.columns[at].name, cache->params[i].name) != 0)
            at++;
        lookup->columns[i] = at;
        named += at < lookup->shape.count;
    }
    if (named == cache->param_count)
        return true;
    for (size_t i = 0; i < cache->param_count; i++)
        lookup->columns[i] = i;
    return lookup->shape.count == cache->param_count ||
           sql_fail(session, SQL_REFUSED, NULL, "it gives %zu columns for %zu placeholders",
                    lookup->shape.count, cache->param_count);
}

static bool visit(void *context, struct sql_session *session)
{
    struct lookup *lookup = context;
    const struct cache_config *cache = lookup->rule->cache;
    size_t ends[CONFIG_MAX_PARAMS + 1] = {0};
    buffer_clear(&lookup->values);
    for (size_t i = 0; i < cache->param_count; i++) {
        size_t at = lookup->columns[i];
        struct sql_value value = sql_session_value(session, at, &lookup->shape.columns[at]);
        if (value.type == SQL_NULL)
            return true;
        sql_value_write_bytes(&lookup->values, value);
        ends[i + 1] = lookup->values.size;
    }
    struct key_params params;
    for (size_t i = 0; i < cache->param_count; i++)
        params.values[i] =
            (struct text){buffer_text(&lookup->values).data + ends[i], ends[i + 1] - ends[i]};
    changes_add_key(lookup->changes, cache, &params, lookup->keys);
    if (lookup->values.failed || lookup->keys->failed)
        return sql_fail_memory(session);
    return (++lookup->found <= CHANGES_MAX_KEYS && lookup->keys->size <= CHANGES_MAX_BYTES) ||
           sql_fail(session, SQL_REFUSED, NULL, "it gives too many keys");
}

/* The stream gives no types. What is not UTF-8, or has a NUL, can only be of a binary column. */
static struct sql_value as_param(struct text value)
{
    utf8proc_int32_t character = 1;
    for (size_t at = 0; at < value.size && character > 0;)
        at += (size_t)utf8proc_iterate((const uint8_t *)value.data + at,
                                       (utf8proc_ssize_t)(value.size - at), &character);
    return (struct sql_value){character > 0 ? SQL_TEXT : SQL_BINARY, value};
}

static bool is_as_described(void *context, uint64_t signature)
{
    return ((const struct lookup *)context)->shape.signature == signature;
}

static bool work(void *context, struct sql_session *session)
{
    struct lookup *lookup = context;
    const struct rule *rule = lookup->rule;
    bool ok = write_statement(lookup, session) &&
              sql_session_describe(session, &lookup->text, &lookup->shape, &lookup->arena) &&
              match_columns(lookup, session);
    struct sql_run run = {lookup->text.data, lookup->params, lookup->query.slot_count,
                          is_as_described,   visit,          lookup};
    struct text items = buffer_text(&rule->items);
    for (size_t row = 0; ok && row < rule->committed_count; row++) {
        struct key_params values;
        for (size_t i = 0; i < rule->watch->key.count; i++)
            values.values[i] = changes_next_item(&items);
        for (size_t i = 0; i < lookup->query.count; i++) {
            const struct sql_token *token = &lookup->query.tokens[i];
            if (token->kind == SQL_TOKEN_PLACEHOLDER)
                lookup->params[token->slot] = as_param(values.values[token->param]);
        }
        ok = sql_session_run(session, &run);
    }
    return ok;
}

bool lookup_run(struct sql_session *session, struct changes *changes, const struct rule *rule,
                struct buffer *keys)
{
    struct lookup lookup = {.changes = changes, .rule = rule, .keys = keys};
    bool ok = sql_session_work(session, work, &lookup);
    arena_free(&lookup.arena);
    buffer_free(&lookup.text);
    buffer_free(&lookup.values);
    return ok;
}
