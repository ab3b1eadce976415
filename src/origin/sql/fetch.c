#include "origin/sql/fetch.h"

#include "origin/kind.h"

#include <inttypes.h>
#include <stdlib.h>

/* Past these a query is abandoned, so that neither memory nor time grows with a runaway result. */
enum {
    MAX_WASTED_ROWS = 1000,
    MAX_BATCH_BYTES = 32 << 20, /* with more than one key; the core then splits the batch */
    MIN_ROW_BYTES = 32 << 20,   /* a row may have large columns that the value leaves out */
};

/* One key that goes to the database. */
struct wanted {
    struct load *load;
    struct buffer value;
    size_t rows;
    bool is_null;
};

struct fetch {
    struct sql_plan *plan;
    struct key_params *keys;
    struct wanted *wanted;
    size_t count;

    struct wanted *current; /* whose rows are coming; NULL if each row says so itself */
    _Atomic uint64_t *expected;
    uint64_t *seen;
    size_t wasted_rows, bytes;
    struct buffer own_key, folded[2];
};

/* As the database spells it, a row may be twice the size of its value. */
static size_t max_row_bytes(const struct cache_config *cache)
{
    return (size_t)CLAMP(2 * MIN(cache->max_value_bytes, INT32_MAX) + 65536, MIN_ROW_BYTES,
                         INT32_MAX);
}

static bool accept(void *context, uint64_t signature)
{
    struct fetch *fetch = context;
    if (signature == *fetch->expected)
        return true;
    bool is_repeated = signature == *fetch->seen;
    *fetch->seen = signature;
    if (is_repeated)
        *fetch->expected = signature;
    return is_repeated;
}

struct sql_value sql_fetch_key_value(struct sql_session *session, const struct sql_shape *shape,
                                     size_t index)
{
    struct sql_value value = sql_session_value(session, index, &shape->columns[index]);
    if (value.type == SQL_DATETIME && session->driver->times_are_text)
        value.type = SQL_TEXT;
    return value;
}

bool sql_fetch_write_key(struct buffer *out, struct sql_session *session,
                         const struct cache_config *cache, const struct sql_shape *shape,
                         size_t first)
{
    out->size = 0;
    for (size_t i = 0; i < cache->param_count; i++) {
        struct sql_value value = sql_fetch_key_value(session, shape, first + i);
        if (value.type == SQL_NULL)
            return false;
        buffer_append(out, cache->literals[i]);
        if (sql_fetch_is_packed_uuid(&cache->params[i], value.text))
            sql_value_write_uuid(out, value.text.data);
        else
            sql_value_write_bytes(out, value);
    }
    buffer_append(out, cache->literals[cache->param_count]);
    return true;
}

/* Whether invalidating the row's own key would reach the key that was asked for. */
static bool is_fenced(struct fetch *fetch, struct sql_session *session, const struct wanted *wanted)
{
    const struct sql_plan *plan = fetch->plan;
    const struct cache_config *cache = plan->cache;
    if (!sql_fetch_write_key(&fetch->own_key, session, cache, &plan->shape, plan->column_count))
        return false;
    struct text own = buffer_text(&fetch->own_key), asked = wanted->load->key;
    struct key_params params;
    return text_equal(own, asked) ||
           (key_split(cache, own, &params) &&
            text_equal(
                key_fold(cache, own, &params, &fetch->folded[0]),
                key_fold(cache, asked, &fetch->keys[wanted - fetch->wanted], &fetch->folded[1])) &&
            !fetch->folded[0].failed && !fetch->folded[1].failed);
}

static void write_row(const struct sql_plan *plan, struct sql_session *session,
                      struct wanted *wanted)
{
    struct buffer *out = &wanted->value;
    const struct sql_column *columns = plan->shape.columns;
    if (plan->cache->value) {
        size_t index = plan->value_column;
        struct sql_value value = sql_session_value(session, index, &columns[index]);
        wanted->is_null = value.type == SQL_NULL;
        sql_value_write_bytes(out, value);
        return;
    }
    if (plan->cache->rows == ROWS_MANY)
        buffer_append_byte(out, wanted->rows == 1 ? '[' : ',');
    for (size_t i = 0; i < plan->column_count; i++) {
        buffer_append(out, plan->labels[i]);
        sql_value_write_json(out, sql_session_value(session, i, &columns[i]));
    }
    buffer_append_byte(out, '}');
}

static void add_row(struct fetch *fetch, struct sql_session *session, struct wanted *wanted)
{
    const struct cache_config *cache = fetch->plan->cache;
    struct load *load = wanted->load;
    fetch->bytes -= wanted->value.size;
    if (++wanted->rows > 1 && cache->rows == ROWS_ONE) {
        origin_refuse(load, LOAD_FAILED,
                      "cache '%s' has 'rows: one', but the key has more than one row", cache->name);
    } else {
        write_row(fetch->plan, session, wanted);
        if ((int64_t)wanted->value.size + (cache->rows == ROWS_MANY) > cache->max_value_bytes)
            origin_refuse(load, LOAD_FAILED,
                          "the value is larger than max_value (%" PRId64 " bytes)",
                          cache->max_value_bytes);
    }
    if (cache->table && !load->unfenced)
        load->unfenced = !is_fenced(fetch, session, wanted);
    if (load->status == LOAD_FAILED)
        buffer_free(&wanted->value);
    fetch->bytes += wanted->value.size;
}

static bool visit(void *context, struct sql_session *session)
{
    struct fetch *fetch = context;
    struct wanted *wanted = fetch->current;
    if (!wanted) {
        int64_t ordinal;
        struct text text = sql_session_value(session, fetch->plan->shape.count, NULL).text;
        if (!text_to_integer(text, &ordinal) || ordinal < 1)
            return sql_fail(session, SQL_REFUSED, NULL, "a row of the batch names no key");
        if ((size_t)ordinal > fetch->count)
            return true; /* padding */
        wanted = &fetch->wanted[ordinal - 1];
    }
    if (wanted->load->status != LOAD_FAILED)
        add_row(fetch, session, wanted);
    else if (++fetch->wasted_rows > MAX_WASTED_ROWS)
        return sql_fail(session, SQL_REFUSED, NULL, "a key has too many rows");
    return fetch->count == 1 || fetch->bytes <= MAX_BATCH_BYTES ||
           sql_fail(session, SQL_REFUSED, NULL, "the values are too large for one batch");
}

static void bind_key(struct sql_value *params, const struct sql_plan *plan,
                     const struct key_params *key)
{
    for (size_t i = 0; i < plan->query.slot_count; i++)
        params[i] = (struct sql_value){plan->slots[i].type, key->values[plan->slots[i].param]};
}

static bool run_each(struct fetch *fetch, struct sql_session *session, struct sql_value *params)
{
    struct sql_plan *plan = fetch->plan;
    struct sql_run run = {plan->plain, params, plan->query.slot_count, accept, visit, fetch};
    fetch->expected = &plan->plain_signature;
    for (size_t i = 0; i < fetch->count; i++) {
        fetch->current = &fetch->wanted[i];
        fetch->wasted_rows = 0;
        bind_key(params, plan, &fetch->keys[i]);
        if (sql_session_run(session, &run)) {
            run.accept = NULL; /* the transaction holds the schema still */
        } else if (session->failure == SQL_BAD_KEY) {
            origin_refuse(fetch->current->load, LOAD_INVALID,
                          "the database cannot read this key: %s",
                          plan->cache->sensitive ? session->code : session->error.message);
        } else if (session->failure == SQL_TOO_LARGE) {
            origin_refuse(fetch->current->load, LOAD_FAILED,
                          "a row is far larger than max_value (%" PRId64 " bytes)",
                          plan->cache->max_value_bytes);
        } else if (fetch->wasted_rows <= MAX_WASTED_ROWS) {
            return false;
        }
    }
    return true;
}

/* The next of 2, 3, 4, 6, 8, 12 and so on, so that few statements serve all sizes. */
static size_t padded(size_t count)
{
    size_t size = 2;
    while (size < count)
        size += size & (size - 1) ? size / 3 : size / 2;
    return size;
}

static bool run_together(struct fetch *fetch, struct sql_session *session, struct sql_value *params)
{
    struct sql_plan *plan = fetch->plan;
    struct buffer text = {0}, packed = {0};
    struct sql_run run = {NULL, params, 0, accept, visit, fetch};
    fetch->expected = &plan->batch_signature;
    size_t size = padded(fetch->count);
    plan->form->write(&text, plan, size);
    if (plan->form->pack) {
        plan->form->pack(&packed, plan, fetch->keys, fetch->count);
        for (size_t at = 0; at < packed.size && !packed.failed; at += strlen(packed.data + at) + 1)
            params[run.param_count++] = (struct sql_value){SQL_TEXT, text_of(packed.data + at)};
    } else {
        for (size_t i = 0; i < size; i++, run.param_count += plan->query.slot_count)
            bind_key(params + run.param_count, plan, &fetch->keys[i % fetch->count]);
    }
    run.text = buffer_string(&text);
    bool done =
        run.text && !packed.failed ? sql_session_run(session, &run) : sql_fail_memory(session);
    buffer_free(&text);
    buffer_free(&packed);
    return done;
}

static bool admit(const struct sql_plan *plan, struct load *load, struct key_params *key)
{
    const struct cache_config *cache = plan->cache;
    blob_release(load->value); /* from an earlier attempt */
    *load = (struct load){.key = load->key};
    if (!origin_admit(cache, plan->types, load, key))
        return false;
    for (const struct sql_slot *slot = plan->slots; slot < plan->slots + plan->query.slot_count;
         slot++) {
        const char *need = sql_value_check_spelling(slot->type, key->values[slot->param]);
        if (!need && slot->type == SQL_INTEGER && !plan->driver->has_unsigned &&
            !text_to_integer(key->values[slot->param], &(int64_t){0}))
            need = "a signed 64-bit integer";
        if (need) {
            origin_refuse(load, LOAD_INVALID, "{%s} in %s must be %s",
                          cache->params[slot->param].name, cache->key, need);
            return false;
        }
    }
    return true;
}

static void settle(const struct cache_config *cache, struct wanted *wanted)
{
    struct load *load = wanted->load;
    if (load->status != LOAD_ABSENT)
        return;
    if (cache->rows == ROWS_MANY)
        buffer_append(&wanted->value, wanted->rows ? TEXT("]") : TEXT("[]"));
    else if (wanted->rows == 0 || wanted->is_null)
        return;
    load->status = LOAD_FOUND;
    if (wanted->value.failed || !(load->value = blob_copy(buffer_text(&wanted->value))))
        origin_refuse(load, LOAD_FAILED, "out of memory");
}

bool sql_fetch(struct sql_session *session, struct sql_plan *plan, struct batch *batch,
               uint64_t *seen)
{
    struct fetch fetch = {.plan = plan, .seen = seen};
    fetch.keys = malloc(batch->count * sizeof *fetch.keys);
    fetch.wanted = calloc(batch->count, sizeof *fetch.wanted);
    struct sql_value *params =
        malloc((padded(batch->count) * plan->query.slot_count + 1) * sizeof *params);
    bool done = (fetch.keys && fetch.wanted && params) || sql_fail_memory(session);

    for (size_t i = 0; done && i < batch->count; i++)
        if (admit(plan, &batch->loads[i], &fetch.keys[fetch.count]))
            fetch.wanted[fetch.count++].load = &batch->loads[i];
    bool together = plan->form && fetch.count > 1;
    session->max_row_bytes = max_row_bytes(plan->cache);
    done = done && (together ? run_together : run_each)(&fetch, session, params);
    session->max_row_bytes = 0;

    for (size_t i = 0; i < fetch.count; i++) {
        if (done)
            settle(plan->cache, &fetch.wanted[i]);
        buffer_free(&fetch.wanted[i].value);
    }
    buffer_free(&fetch.own_key);
    buffer_free(&fetch.folded[0]);
    buffer_free(&fetch.folded[1]);
    free(params);
    free(fetch.wanted);
    free(fetch.keys);
    return done;
}
