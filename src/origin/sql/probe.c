/*
 * Learns a placeholder's type from what it is compared with. In `... FROM product p WHERE p.id =
 * {id}`, it has the database describe `SELECT p.id FROM product p`, so names are resolved by the
 * database and not here.
 */
#include "origin/sql/plan.h"

#define COMPARISONS "= < > !"
#define OPERATORS "+ - * / % | & ^ DIV MOD"

struct span {
    size_t start, end;
};

static bool is_name(const struct sql_query *query, size_t index)
{
    return index < query->count && query->tokens[index].kind <= SQL_TOKEN_QUOTED &&
           !sql_query_is(query, index, "SELECT WHERE HAVING ON AND OR NOT WHEN THEN ELSE");
}

/* The parenthesis that opens the depth at which the token stands. */
static size_t find_opening(const struct sql_query *query, size_t index, size_t depth)
{
    while (query->tokens[index].depth >= depth)
        index--;
    return index;
}

/* An operand is a dotted name, a call, or something in parentheses. */
static struct span operand_before(const struct sql_query *query, size_t end)
{
    if (sql_query_is(query, end - 2, "COLLATE"))
        end -= 2;
    size_t start = end;
    if (sql_query_is(query, end - 1, ")"))
        start = find_opening(query, end - 2, query->tokens[end - 1].depth + 1);
    start -= is_name(query, start - 1);
    while (sql_query_is(query, start - 1, ".") && is_name(query, start - 2))
        start -= 2;
    return (struct span){start, end};
}

static struct span operand_after(const struct sql_query *query, size_t start)
{
    size_t end = start + is_name(query, start);
    while (sql_query_is(query, end, ".") && is_name(query, end + 1))
        end += 2;
    if (sql_query_is(query, end, "("))
        end = sql_query_find(query, end + 1, query->tokens[end].depth + 1, "") + 1;
    return (struct span){start, end};
}

/* An expression is operands joined by operators. */
static struct span expression_before(const struct sql_query *query, size_t end)
{
    size_t start = operand_before(query, end).start;
    while (start < end && sql_query_is(query, start - 1, OPERATORS))
        start = operand_before(query, start - 1).start;
    return (struct span){start, end};
}

static struct span expression_after(const struct sql_query *query, size_t start)
{
    size_t end = operand_after(query, start).end;
    while (sql_query_is(query, end, OPERATORS))
        end = operand_after(query, end + 1).end;
    return (struct span){start, end};
}

/* The same member of `(a, b) = ({a}, {b})`. */
static struct span row_member(const struct sql_query *query, size_t opening, size_t index)
{
    size_t depth = query->tokens[index].depth;
    struct span row = operand_before(query, opening - 1);
    size_t start = row.start + 1;
    for (size_t i = sql_query_find(query, opening + 1, depth, ","); i < index && start < row.end;
         i = sql_query_find(query, i + 1, depth, ","))
        start = sql_query_find(query, start, depth, ",") + 1;
    return (struct span){start, start < row.end ? sql_query_find(query, start, depth, ",") : start};
}

/* What the placeholder at `index` is compared with; empty if that is not plain. */
static struct span find_operand(const struct sql_query *query, size_t index)
{
    size_t first = index, last = index + 1;
    if (sql_query_is(query, first - 1, ", (") && sql_query_is(query, last, ", )") &&
        query->tokens[index].depth > 0) {
        size_t opening = find_opening(query, index, query->tokens[index].depth);
        if (sql_query_is(query, opening - 1, "IN"))
            return expression_before(query, opening - 1 - sql_query_is(query, opening - 2, "NOT"));
        if (sql_query_is(query, opening - 1, "=") && sql_query_is(query, opening - 2, ")"))
            return row_member(query, opening, index);
        if (opening + 1 == index && sql_query_is(query, last, ")")) {
            first--;
            last++;
        }
    }
    if (sql_query_is(query, first - 1, "AND") && sql_query_is(query, first - 3, "BETWEEN"))
        first -= 2;

    size_t before = first, after = last;
    while (sql_query_is(query, before - 1, COMPARISONS " IS BETWEEN"))
        before--;
    while (sql_query_is(query, after, COMPARISONS " IN BETWEEN"))
        after++;
    if (before < first)
        return sql_query_is(query, last, OPERATORS) ? (struct span){0, 0}
                                                    : expression_before(query, before);
    return after > last && !sql_query_is(query, first - 1, OPERATORS)
               ? expression_after(query, after)
               : (struct span){0, 0};
}

static bool is_argument(const struct sql_query *query, size_t index)
{
    return sql_query_is(query, index - 1, "(") && is_name(query, index - 2) &&
           !sql_query_is(query, index - 2, "IN");
}

static bool is_row_count(const struct sql_query *query, size_t index)
{
    return sql_query_is(query, index - 1, "LIMIT OFFSET") ||
           (sql_query_is(query, index - 1, ",") && sql_query_is(query, index - 3, "LIMIT"));
}

static void write_probe(struct buffer *out, const struct sql_query *query, size_t select,
                        struct span operand)
{
    size_t depth = query->tokens[select].depth;
    size_t from = sql_query_find(query, select, depth, "FROM " SQL_AFTER_FROM);
    if (sql_query_is(query, 0, "WITH"))
        sql_query_write(out, query, 0, sql_query_find(query, 0, 0, "SELECT"), NULL);
    buffer_append(out, TEXT(" SELECT "));
    sql_query_write(out, query, operand.start, operand.end, NULL);
    buffer_append_byte(out, ' ');
    sql_query_write(out, query, from, sql_query_find(query, from, depth, SQL_AFTER_FROM), NULL);
}

/* Tries each SELECT that the placeholder is within, from the innermost. */
static bool probe(struct sql_session *session, const struct sql_query *query, struct sql_slot *slot)
{
    struct span operand = find_operand(query, slot->token);
    struct buffer text = {0};
    struct arena arena = {0};
    bool is_usable = true;
    size_t depth = query->tokens[slot->token].depth;
    for (size_t i = slot->token; i-- > 0 && operand.start < operand.end && is_usable;) {
        depth = MIN(depth, query->tokens[i].depth);
        if (query->tokens[i].depth > depth || !sql_query_is(query, i, "SELECT"))
            continue;
        struct sql_shape shape;
        buffer_clear(&text);
        write_probe(&text, query, i, operand);
        if (sql_session_describe(session, &text, &shape, &arena)) {
            slot->type = shape.columns[0].type;
            slot->size = shape.columns[0].size;
            if (slot->type == SQL_BINARY && is_argument(query, slot->token))
                slot->type = SQL_UNKNOWN; /* the function makes the bytes, as UNHEX does */
            if (slot->type == SQL_DATETIME && session->driver->times_are_text)
                slot->type = SQL_TEXT;
            break;
        }
        is_usable = sql_session_is_usable(session);
    }
    arena_free(&arena);
    buffer_free(&text);
    return is_usable;
}

bool sql_plan_probe_slots(struct sql_session *session, struct sql_plan *plan)
{
    for (size_t i = 0; i < plan->query.slot_count; i++) {
        plan->marks[i] = "?";
        if (is_row_count(&plan->query, plan->slots[i].token))
            plan->slots[i].type = SQL_INTEGER;
        else if (!probe(session, &plan->query, &plan->slots[i]))
            return false;
    }
    return true;
}
