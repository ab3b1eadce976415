#include "origin/mysql/forms.h"

#include "core/batch.h"
#include "origin/json.h"

enum {
    MAX_BRANCHES = 64 /* the server holds each branch of a prepared statement in memory */
};

/* An array of keys, each an array of its values. */
static void pack(struct buffer *out, const struct sql_plan *plan, const struct key_params *keys,
                 size_t key_count)
{
    for (size_t key = 0; key < key_count; key++) {
        for (size_t i = 0; i < plan->cache->param_count; i++) {
            buffer_append(out, i ? TEXT(",") : key ? TEXT("],[") : TEXT("[["));
            json_write_string(out, keys[key].values[i]);
        }
    }
    buffer_append(out, TEXT("]]\0"));
}

/* Text must have its column's collation, or the index is not used. */
static void write_keys(struct buffer *out, const struct sql_plan *plan)
{
    buffer_append(out, TEXT("JSON_TABLE(?, '$[*]' COLUMNS (seawall_n FOR ORDINALITY"));
    for (size_t i = 0; i < plan->cache->param_count; i++) {
        if (plan->slots[i].type == SQL_INTEGER) {
            buffer_printf(out, ", seawall_p%zu DECIMAL(20)",
                          i); /* which holds signed and unsigned */
        } else {
            buffer_printf(out, ", seawall_p%zu VARCHAR(%d) CHARACTER SET utf8mb4 COLLATE ", i,
                          KEY_MAX_SIZE);
            sql_write_name(out, &plan->driver->syntax, text_of(plan->key_columns[i]->collation));
        }
        buffer_printf(out, " PATH '$[%zu]'", i);
    }
    buffer_append(out, TEXT(")) k"));
}

/* Only for types that hold any key exactly: in latin1, one key could turn into another. */
static bool write_join(struct buffer *out, const struct sql_plan *plan, size_t key_count)
{
    (void)key_count;
    if (!plan->cache->table || plan->table.is_view)
        return false;
    for (size_t i = 0; i < plan->cache->param_count; i++)
        if (plan->slots[i].type != SQL_INTEGER &&
            strncmp(plan->key_columns[i]->collation, "utf8mb4_", strlen("utf8mb4_")) != 0)
            return false;
    sql_plan_write_join(out, plan, write_keys, "STRAIGHT_JOIN");
    return true;
}

/* Without a LIMIT, the server drops the ORDER BY of a branch or a derived table. */
static void write_limit(struct buffer *out, const struct sql_query *query)
{
    if (sql_query_find(query, 0, 0, "LIMIT FETCH OFFSET") == query->count)
        buffer_append(out, TEXT(" LIMIT 4611686018427387904"));
}

/* The query once for each key, with the ordinal at the end of its own select list. */
static bool write_tagged(struct buffer *out, const struct sql_plan *plan, size_t key_count)
{
    const struct sql_query *query = &plan->query;
    size_t select = sql_query_find(query, 0, 0, "SELECT");
    size_t list_end = sql_query_find(query, select, 0, "FROM WHERE GROUP HAVING ORDER LIMIT");
    if (select == query->count ||
        sql_query_find(query, 0, 0, "UNION EXCEPT INTERSECT") < query->count)
        return false;
    for (size_t key = 1; key <= key_count; key++) {
        buffer_append(out, key > 1 ? TEXT(" UNION ALL (") : TEXT("("));
        sql_query_write(out, query, 0, list_end, plan->marks);
        buffer_printf(out, ", %zu AS seawall_n ", key);
        sql_query_write(out, query, list_end, query->count, plan->marks);
        write_limit(out, query);
        buffer_append_byte(out, ')');
    }
    return true;
}

/* The same with the query as a derived table, which is slower and needs distinct column names. */
static bool write_wrapped(struct buffer *out, const struct sql_plan *plan, size_t key_count)
{
    for (size_t key = 1; key <= key_count; key++) {
        buffer_printf(out, "%sSELECT q.*, %zu AS seawall_n FROM (", key > 1 ? " UNION ALL " : "",
                      key);
        sql_query_write(out, &plan->query, 0, plan->query.count, plan->marks);
        write_limit(out, &plan->query);
        buffer_append(out, TEXT(") q"));
    }
    return true;
}

const struct sql_form mysql_forms[] = {
    {BATCH_MAX_KEYS, write_join, pack},
    {MAX_BRANCHES, write_tagged, NULL},
    {MAX_BRANCHES, write_wrapped, NULL},
    {0},
};
