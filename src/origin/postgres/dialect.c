#include "origin/postgres/dialect.h"

#include "core/batch.h"
#include "origin/postgres/types.h"

#include <stdlib.h>

#define UNDETERMINED_PARAMETER "42P18"

/* Describes the plain statement, with the casts that the slots have now. */
static PGresult *try_casts(struct sql_session *session, struct sql_plan *plan)
{
    struct buffer text = {0};
    for (size_t i = 0; i < plan->query.slot_count; i++) {
        const char *cast = plan->slots[i].cast;
        plan->marks[i] = cast ? arena_printf(&plan->arena, "($%zu::%s)", i + 1, cast)
                              : arena_printf(&plan->arena, "($%zu)", i + 1);
        text.failed |= !plan->marks[i];
    }
    if (!text.failed)
        sql_query_write(&text, &plan->query, 0, plan->query.count, plan->marks);
    PGresult *result = NULL;
    if (buffer_string(&text))
        result = postgres_describe(session, text.data);
    else
        sql_fail_memory(session);
    buffer_free(&text);
    return result;
}

/* Where the server can infer nothing, as in concat('a', {id}), a placeholder is text. */
static PGresult *infer(struct sql_session *session, struct sql_plan *plan)
{
    PGresult *result;
    while (!(result = try_casts(session, plan)) &&
           strcmp(session->code, UNDETERMINED_PARAMETER) == 0) {
        const char *mark = strchr(session->error.message, '$');
        size_t slot = mark ? strtoul(mark + 1, NULL, 10) - 1 : SIZE_MAX;
        if (slot >= plan->query.slot_count || plan->slots[slot].cast)
            break;
        plan->slots[slot].cast = "text";
    }
    return result;
}

static bool is_integer(const struct sql_plan *plan, size_t param)
{
    for (size_t i = 0; i < plan->query.slot_count; i++)
        if (plan->slots[i].param == param && plan->slots[i].type == SQL_INTEGER)
            return true;
    return plan->cache->params[param].type == PARAM_INT;
}

/*
 * As a bigint, a key too large for its column matches nothing instead of failing its batch, and one
 * that is only selected stays a number. A function may insist on what was inferred.
 */
static bool widen(struct sql_session *session, struct sql_plan *plan)
{
    size_t count = plan->query.slot_count;
    struct sql_slot *inferred = arena_allocate(&plan->arena, count + 1, sizeof *inferred);
    if (!inferred)
        return sql_fail_memory(session);
    memcpy(inferred, plan->slots, count * sizeof *inferred);
    for (struct sql_slot *slot = plan->slots; slot < plan->slots + count; slot++)
        if (is_integer(plan, slot->param))
            *slot = (struct sql_slot){slot->param, slot->token, SQL_INTEGER, .cast = "int8"};

    PGresult *result = try_casts(session, plan);
    if (!result && sql_session_is_usable(session)) {
        plan->slots = inferred;
        result = try_casts(session, plan);
    }
    bool done = result != NULL;
    PQclear(result);
    return done;
}

bool postgres_learn_slots(struct sql_session *session, struct sql_plan *plan)
{
    PGresult *result = infer(session, plan);
    bool done = result != NULL;
    for (size_t i = 0; done && i < plan->query.slot_count; i++) {
        struct postgres_type type;
        done = postgres_type_find(session, PQparamtype(result, (int)i), &type, &plan->arena);
        plan->slots[i].type = postgres_type_is_array(&type) ? SQL_TEXT : type.type;
        plan->slots[i].cast = type.name;
    }
    PQclear(result);
    return done && widen(session, plan);
}

void postgres_write_param(struct buffer *out, struct sql_value param, bool in_array)
{
    char uuid[UUID_BYTES];
    if (param.type == SQL_PACKED_UUID && sql_value_pack_uuid(param.text.data, uuid))
        param = (struct sql_value){SQL_BINARY, {uuid, sizeof uuid}};
    if (param.type == SQL_BINARY)
        buffer_append(out, in_array ? TEXT("\\\\x") : TEXT("\\x"));
    for (size_t i = 0; i < param.text.size && (in_array || param.type == SQL_BINARY); i++) {
        char byte = param.text.data[i];
        if (param.type == SQL_BINARY)
            buffer_printf(out, "%02x", (unsigned char)byte);
        else if (byte == '"' || byte == '\\')
            buffer_append(out, (struct text){(char[]){'\\', byte}, 2});
        else
            buffer_append_byte(out, byte);
    }
    if (!in_array && param.type != SQL_BINARY)
        buffer_append(out, param.text);
}

/* An array for each slot. */
static void pack(struct buffer *out, const struct sql_plan *plan, const struct key_params *keys,
                 size_t key_count)
{
    for (size_t i = 0; i < plan->query.slot_count; i++) {
        const struct sql_slot *slot = &plan->slots[i];
        for (size_t key = 0; key < key_count; key++) {
            buffer_append(out, key ? TEXT("\",\"") : TEXT("{\""));
            postgres_write_param(out, (struct sql_value){slot->type, keys[key].values[slot->param]},
                                 true);
        }
        buffer_append(out, TEXT("\"}\0"));
    }
}

/* The columns have names that will not stand in for any of the user's. */
static void write_keys(struct buffer *out, const struct sql_plan *plan)
{
    for (size_t i = 0; i < plan->query.slot_count; i++)
        buffer_printf(out, "%s$%zu::%s[]", i ? ", " : "unnest(", i + 1, plan->slots[i].cast);
    buffer_append(out, TEXT(") WITH ORDINALITY k("));
    for (size_t i = 0; i < plan->query.slot_count; i++)
        buffer_printf(out, "seawall_p%zu, ", i);
    buffer_append(out, TEXT("seawall_n)"));
}

/* A join scans an unindexed table once for all keys. With an index, it may still choose to. */
static bool write_join(struct buffer *out, const struct sql_plan *plan, size_t key_count)
{
    (void)key_count;
    if (!plan->cache->table || plan->table.is_view || plan->is_indexed)
        return false;
    sql_plan_write_join(out, plan, write_keys, "JOIN");
    return true;
}

/*
 * OFFSET 0 keeps the query from being merged with the keys, so that it runs once for each, with its
 * own plan and order.
 */
static bool write_lateral(struct buffer *out, const struct sql_plan *plan, size_t key_count)
{
    (void)key_count;
    buffer_append(out, TEXT("SELECT q.*, seawall_n FROM "));
    write_keys(out, plan);
    buffer_append(out, TEXT(", LATERAL (SELECT * FROM ("));
    struct arena arena = {0};
    const char **marks = arena_allocate(&arena, plan->query.slot_count, sizeof *marks);
    out->failed |= !marks;
    for (size_t i = 0; marks && i < plan->query.slot_count; i++)
        out->failed |= !(marks[i] = arena_printf(&arena, "(seawall_p%zu)", i));
    if (!out->failed)
        sql_query_write(out, &plan->query, 0, plan->query.count, marks);
    arena_free(&arena);
    buffer_append(out, TEXT(") q OFFSET 0) q"));
    return true;
}

const struct sql_form postgres_forms[] = {
    {BATCH_MAX_KEYS, write_join, pack},
    {BATCH_MAX_KEYS, write_lateral, pack},
    {0},
};
