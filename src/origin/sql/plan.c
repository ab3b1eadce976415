#include "origin/sql/plan.h"

#include "base/clock.h"
#include "core/batch.h"
#include "origin/json.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>

/* Moves a buffer's contents into the plan. */
static const char *keep(struct sql_session *session, struct sql_plan *plan, struct buffer *text)
{
    const char *kept = text->failed ? NULL : arena_copy(&plan->arena, buffer_text(text));
    buffer_free(text);
    if (!kept)
        sql_fail_memory(session);
    return kept;
}

const struct sql_table_column *sql_plan_find_column(struct sql_session *session,
                                                    const struct cache_config *cache,
                                                    const struct sql_table *table, const char *name)
{
    const struct sql_table_column *column = sql_table_column(table, name);
    if (!column)
        sql_fail(session, SQL_REFUSED, NULL, "table '%s' has no column '%s'", cache->table, name);
    return column;
}

static void write_column(struct buffer *out, const struct sql_plan *plan, const char *before,
                         const char *name)
{
    buffer_printf(out, "%st.", before);
    sql_write_name(out, &plan->driver->syntax, text_of(name));
}

static struct strings chosen_columns(const struct cache_config *cache)
{
    return cache->value ? (struct strings){(const char **)&cache->value, 1} : cache->columns;
}

static void write_table_columns(struct buffer *out, const struct sql_plan *plan)
{
    struct strings chosen = chosen_columns(plan->cache);
    buffer_printf(out, "SELECT %s", chosen.count ? "" : "t.*");
    for (size_t i = 0; i < chosen.count; i++)
        write_column(out, plan, i ? ", " : "",
                     sql_table_column(&plan->table, chosen.items[i])->name);
    for (size_t i = 0; i < plan->cache->param_count; i++)
        write_column(out, plan, ", ", plan->key_columns[i]->name);
}

static void write_table_order(struct buffer *out, const struct sql_plan *plan)
{
    const struct sql_index *index = plan->table.indexes;
    if (plan->cache->rows == ROWS_ONE || !index || !index->is_unique)
        return;
    for (size_t i = 0; i < index->column_count && *index->columns[i]; i++)
        write_column(out, plan, i ? ", " : " ORDER BY ", index->columns[i]);
}

void sql_plan_write_join(struct buffer *out, const struct sql_plan *plan,
                         void (*write_keys)(struct buffer *out, const struct sql_plan *plan),
                         const char *join)
{
    write_table_columns(out, plan);
    buffer_append(out, TEXT(", k.seawall_n FROM "));
    write_keys(out, plan);
    buffer_printf(out, " %s %s t", join, plan->table.quoted);
    for (size_t i = 0; i < plan->cache->param_count; i++) {
        write_column(out, plan, i ? " AND " : " ON ", plan->key_columns[i]->name);
        buffer_printf(out, " = k.seawall_p%zu", i);
    }
    write_table_order(out, plan);
}

static bool is_key_column(const struct sql_plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->cache->param_count; i++)
        if (strcmp(plan->key_columns[i]->name, name) == 0)
            return true;
    return false;
}

static void weigh_indexes(struct sql_plan *plan)
{
    for (const struct sql_index *index = plan->table.indexes; index; index = index->next) {
        size_t known = 0;
        while (known < index->column_count && is_key_column(plan, index->columns[known]))
            known++;
        plan->is_indexed |= known > 0;
        plan->is_unique |= index->is_unique && known == index->column_count;
    }
}

/* The query that a `table` stands for. */
static const char *make_table_query(struct sql_session *session, struct sql_plan *plan)
{
    const struct cache_config *cache = plan->cache;
    if (!sql_table_read(session, cache->table, &plan->table, &plan->arena))
        return NULL;
    struct strings chosen = chosen_columns(cache);
    for (size_t i = 0; i < chosen.count; i++)
        if (!sql_plan_find_column(session, cache, &plan->table, chosen.items[i]))
            return NULL;
    for (size_t i = 0; i < cache->param_count; i++)
        if (!(plan->key_columns[i] =
                  sql_plan_find_column(session, cache, &plan->table, cache->params[i].name)))
            return NULL;
    weigh_indexes(plan);

    struct buffer text = {0};
    write_table_columns(&text, plan);
    buffer_printf(&text, " FROM %s t", plan->table.quoted);
    for (size_t i = 0; i < cache->param_count; i++) {
        write_column(&text, plan, i ? " AND " : " WHERE ", plan->key_columns[i]->name);
        buffer_printf(&text, " = {%s}", cache->params[i].name);
    }
    write_table_order(&text, plan);
    return keep(session, plan, &text);
}

static bool make_slots(struct sql_session *session, struct sql_plan *plan)
{
    const struct sql_query *query = &plan->query;
    const struct cache_config *cache = plan->cache;
    plan->slots = arena_allocate(&plan->arena, query->slot_count + 1, sizeof *plan->slots);
    plan->marks = arena_allocate(&plan->arena, query->slot_count + 1, sizeof *plan->marks);
    if (!plan->slots || !plan->marks)
        return sql_fail_memory(session);
    for (size_t i = 0; i < query->count; i++)
        if (query->tokens[i].kind == SQL_TOKEN_PLACEHOLDER)
            plan->slots[query->tokens[i].slot] =
                (struct sql_slot){.param = query->tokens[i].param, .token = i};
    if (!plan->driver->learn_slots(session, plan))
        return false;

    for (size_t i = 0; i < cache->param_count; i++)
        plan->types[i] = cache->params[i].type ? cache->params[i].type : PARAM_TEXT;
    for (struct sql_slot *slot = plan->slots; slot < plan->slots + query->slot_count; slot++)
        if (!cache->params[slot->param].type &&
            (slot->type == SQL_INTEGER || slot->type == SQL_UUID))
            plan->types[slot->param] = slot->type == SQL_INTEGER ? PARAM_INT : PARAM_UUID;
    for (struct sql_slot *slot = plan->slots; slot < plan->slots + query->slot_count; slot++) {
        enum param_type type = plan->types[slot->param];
        if (slot->type == SQL_UNKNOWN && type == PARAM_INT)
            slot->type = SQL_INTEGER;
        if (slot->type == SQL_BINARY && type == PARAM_UUID &&
            (!slot->size || slot->size == UUID_BYTES))
            slot->type = SQL_PACKED_UUID;
    }
    return true;
}

static bool describe_plain(struct sql_session *session, struct sql_plan *plan)
{
    struct buffer text = {0};
    sql_query_write(&text, &plan->query, 0, plan->query.count, plan->marks);
    if (!sql_session_describe(session, &text, &plan->shape, &plan->arena)) {
        buffer_free(&text);
        return false;
    }
    plan->plain_signature = plan->shape.signature;
    return (plan->plain = keep(session, plan, &text));
}

static bool find_value_column(struct sql_session *session, struct sql_plan *plan)
{
    const char *name = plan->cache->value;
    bool found = false;
    for (size_t i = 0; i < plan->column_count; i++) {
        if ((found ? strcmp : strcasecmp)(plan->shape.columns[i].name, name) == 0) {
            plan->value_column = i;
            found = true;
        }
    }
    return found || sql_fail(session, SQL_REFUSED, NULL, "the query has no column '%s'", name);
}

static bool choose_columns(struct sql_session *session, struct sql_plan *plan)
{
    const struct cache_config *cache = plan->cache;
    const struct sql_column *columns = plan->shape.columns;
    plan->column_count = plan->shape.count - (cache->table ? cache->param_count : 0);
    if (plan->column_count == 0)
        return sql_fail(session, SQL_REFUSED, NULL, "the query gives no columns");
    if (cache->value)
        return find_value_column(session, plan);
    if (!(plan->labels = arena_allocate(&plan->arena, plan->column_count, sizeof *plan->labels)))
        return sql_fail_memory(session);
    for (size_t i = 0; i < plan->column_count; i++) {
        struct buffer label = {0};
        buffer_append_byte(&label, i ? ',' : '{');
        json_write_string(&label, text_of(columns[i].name));
        buffer_append_byte(&label, ':');
        plan->labels[i].size = label.size;
        if (!(plan->labels[i].data = keep(session, plan, &label)))
            return false;
    }
    return true;
}

/* Takes the first form that the database accepts. With none, keys go one at a time. */
static bool choose_form(struct sql_session *session, struct sql_plan *plan)
{
    const struct sql_form *form = plan->driver->forms;
    plan->max_keys = form ? 1 : BATCH_MAX_KEYS;
    if (!form || plan->query.slot_count == 0)
        return true;
    struct buffer text = {0};
    bool is_usable = true;
    for (; form->write && is_usable && !plan->form; form++) {
        struct sql_shape shape;
        buffer_clear(&text);
        if (!form->write(&text, plan, 2))
            continue;
        if (!sql_session_describe(session, &text, &shape, &plan->arena)) {
            is_usable = sql_session_is_usable(session);
        } else if (shape.count == plan->shape.count + 1) {
            plan->form = form;
            plan->max_keys = form->max_keys;
            plan->batch_signature = shape.signature;
        }
    }
    buffer_free(&text);
    return is_usable;
}

static bool parse(struct sql_session *session, struct sql_plan *plan, const char *text)
{
    struct error error;
    return sql_query_parse(&plan->query, text, plan->cache, &plan->driver->syntax, &plan->arena,
                           &error) ||
           sql_fail(session, SQL_REFUSED, NULL, "the query %s", error.message);
}

struct sql_plan *sql_plan_create(struct sql_session *session, const struct cache_config *cache)
{
    struct sql_plan *plan = calloc(1, sizeof *plan);
    if (!plan) {
        sql_fail_memory(session);
        return NULL;
    }
    plan->owners = 1;
    plan->made_ms = clock_now_ms();
    plan->cache = cache;
    plan->driver = session->driver;
    const char *text = cache->table ? make_table_query(session, plan) : cache->query;
    if (text && parse(session, plan, text) && make_slots(session, plan) &&
        describe_plain(session, plan) && choose_columns(session, plan) &&
        choose_form(session, plan) && sql_plan_learn_fence(session, plan))
        return plan;
    sql_plan_release(plan);
    return NULL;
}

void sql_plan_release(struct sql_plan *plan)
{
    if (plan && atomic_fetch_sub(&plan->owners, 1) == 1) {
        arena_free(&plan->arena);
        free(plan);
    }
}
