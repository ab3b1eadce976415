/*
 * Learns how far the collations that find a cache's rows stray from the folded key. For a query it
 * takes every column that the query names, since too wide a fence costs only loads.
 */
#include "origin/sql/plan.h"

#include <ctype.h>

struct weighing {
    const struct sql_query *query;
    enum fence fence;
    const char *column;    /* one to look for, or NULL */
    size_t found, folding; /* columns of that name */
};

static bool is_name(const struct sql_query *query, size_t index)
{
    return index < query->count && query->tokens[index].kind <= SQL_TOKEN_QUOTED;
}

static bool names_column(const struct sql_query *query, const char *column)
{
    for (const struct sql_token *token = query->tokens; token < query->tokens + query->count;
         token++) {
        struct text name = token->text;
        if (token->kind == SQL_TOKEN_QUOTED && name.size >= 2)
            name = (struct text){name.data + 1, name.size - 2};
        if (text_is(name, column))
            return true;
    }
    return false;
}

/* The name at `index`, with its schema if it has one, as sql_table_read takes it. */
static void write_table_name(struct buffer *out, const struct sql_syntax *syntax,
                             const struct sql_query *query, size_t index)
{
    size_t end = index + (sql_query_is(query, index + 1, ".") && is_name(query, index + 2) ? 3 : 1);
    for (const struct sql_token *token = &query->tokens[index]; token < &query->tokens[end];
         token++) {
        bool lowers = token->kind == SQL_TOKEN_WORD && syntax->lowers_names;
        for (const char *at = token->text.data; at < token->text.data + token->text.size; at++)
            buffer_append_byte(out, lowers ? (char)tolower((unsigned char)*at) : *at);
    }
}

/* Returns whether there is such a table: the name may be a function's, or a subquery's. */
static bool weigh_table(struct sql_session *session, struct weighing *weighing, size_t index)
{
    struct buffer name = {0};
    struct arena arena = {0};
    struct sql_table table;
    write_table_name(&name, &session->driver->syntax, weighing->query, index);
    bool found = buffer_string(&name) && sql_table_read(session, name.data, &table, &arena);
    for (const struct sql_table_column *column = found ? table.columns : NULL; column;
         column = column->next) {
        if (names_column(weighing->query, column->name))
            weighing->fence = MAX(weighing->fence, column->fence);
        if (weighing->column && text_is(text_of(column->name), weighing->column)) {
            weighing->found++;
            weighing->folding += column->folds;
        }
    }
    arena_free(&arena);
    buffer_free(&name);
    return found;
}

/* A FROM clause names its tables first, and after a comma, a JOIN or a parenthesis. */
static bool weigh_query(struct sql_session *session, struct weighing *weighing)
{
    const struct sql_query *query = weighing->query;
    bool has_table = false, hides_collation = false;
    size_t clause_end = 0;
    for (size_t i = 0; i < query->count && sql_session_is_usable(session); i++) {
        if (sql_query_is(query, i, "FROM"))
            clause_end =
                MAX(clause_end, sql_query_find(query, i, query->tokens[i].depth, SQL_AFTER_FROM));
        hides_collation |= sql_query_is(query, i, "COLLATE CONVERT");
        if (i < clause_end && sql_query_is(query, i, "FROM JOIN STRAIGHT_JOIN ONLY , (") &&
            is_name(query, i + 1) && !sql_query_is(query, i + 1, "SELECT"))
            has_table |= weigh_table(session, weighing, i + 1);
    }
    if (hides_collation || (clause_end && !has_table))
        weighing->fence = MAX(weighing->fence, FENCE_KIN);
    return sql_session_is_usable(session);
}

bool sql_plan_learn_fence(struct sql_session *session, struct sql_plan *plan)
{
    const struct cache_config *cache = plan->cache;
    for (size_t i = 0; cache->table && i < cache->param_count; i++)
        plan->fence = MAX(plan->fence, plan->key_columns[i]->fence);

    bool has_text = false;
    for (const struct sql_slot *slot = plan->slots; slot < plan->slots + plan->query.slot_count;
         slot++)
        has_text |= plan->types[slot->param] == PARAM_TEXT;
    bool has_collations = plan->driver->recollation_query != NULL;
    struct weighing weighing = {.query = &plan->query, .fence = plan->fence};
    bool done = cache->table || !has_text || !has_collations || weigh_query(session, &weighing);
    plan->fence = weighing.fence;
    return done;
}

bool sql_query_folds(struct sql_session *session, const struct sql_query *query, const char *column,
                     bool *folds)
{
    struct weighing weighing = {.query = query, .column = column};
    bool done = weigh_query(session, &weighing);
    *folds =
        weighing.fence == FENCE_KEY && weighing.found > 0 && weighing.folding == weighing.found;
    return done;
}
