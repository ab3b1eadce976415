/* The commands that read through a cache. Each is a way to write an answer down. */
#include "server/commands/commands.h"

#include "core/explanation.h"
#include "server/lookup.h"
#include "server/worker.h"

static void get_many(const struct call *call)
{
    lookup_each(call, lookup_write_value);
}

static void exists(const struct call *call)
{
    lookup_count(call, REQUEST_READ);
}

static void write_length(const struct call *call, const struct answer *answer)
{
    resp_write_integer(call->out, answer->status == ANSWER_OK ? (int64_t)answer->value.size : 0);
}

static void get_length(const struct call *call)
{
    lookup_one(call, write_length);
}

static int64_t life_left(const struct answer *answer, int64_t unit_ms)
{
    if (answer->status != ANSWER_OK)
        return -2;
    return answer->ttl_ms == TIME_NEVER ? -1 : (MAX(answer->ttl_ms, 0) + unit_ms / 2) / unit_ms;
}

static void write_seconds(const struct call *call, const struct answer *answer)
{
    resp_write_integer(call->out, life_left(answer, 1000));
}

static void get_seconds(const struct call *call)
{
    lookup_one(call, write_seconds);
}

static void write_milliseconds(const struct call *call, const struct answer *answer)
{
    resp_write_integer(call->out, life_left(answer, 1));
}

static void get_milliseconds(const struct call *call)
{
    lookup_one(call, write_milliseconds);
}

static void write_type(const struct call *call, const struct answer *answer)
{
    resp_write_status(call->out, answer->status == ANSWER_OK ? "string" : "none");
}

static void get_type(const struct call *call)
{
    lookup_one(call, write_type);
}

static void write_details(const struct call *call, const struct answer *answer)
{
    struct buffer *out = call->out;
    resp_write_map(out, call->resp3, 4);
    resp_write_string(out, "value");
    lookup_write_value(call, answer);
    resp_write_string(out, "source");
    resp_write_string(out, answer_source_name(answer->source));
    resp_write_string(out, "age_ms");
    resp_write_integer(out, answer->age_ms);
    resp_write_string(out, "stale");
    resp_write_integer(out, answer->stale);
}

static void get_details(const struct call *call)
{
    lookup_one(call, write_details);
}

/* ---- Columns ---- */

/* An absent row has no columns. Returns NULL after it has replied with an error. */
static const struct row *row_of(const struct call *call, const struct answer *answer)
{
    struct row *row = &call->worker->row;
    enum row_status status = ROW_MALFORMED;
    if (answer->status == ANSWER_ABSENT)
        status = row_parse(row, TEXT("{}"));
    else if (answer->is_row)
        status = row_parse(row, answer->value);

    if (status == ROW_MALFORMED)
        call_fail(
            call,
            "WRONGTYPE the value of this key is not one row or JSON object; read it with GET");
    else if (status == ROW_NO_MEMORY)
        call_fail_memory(call);
    return status == ROW_READY ? row : NULL;
}

static void write_named(const struct call *call, const struct row *row, struct text name)
{
    const struct column *column = row_find(row, name);
    if (column)
        resp_write_bulk(call->out, column->value);
    else
        resp_write_nil(call->out, call->resp3);
}

static void write_column(const struct call *call, const struct answer *answer)
{
    const struct row *row = row_of(call, answer);
    if (row)
        write_named(call, row, call->words[2]);
}

static void get_column(const struct call *call)
{
    lookup_one(call, write_column);
}

static void write_columns(const struct call *call, const struct answer *answer)
{
    const struct row *row = row_of(call, answer);
    if (!row)
        return;
    size_t start = call->out->size;
    resp_write_array(call->out, call->count - 2);
    for (size_t i = 2; i < call->count; i++) {
        write_named(call, row, call->words[i]);
        if (call_refuse_oversize(call, start))
            return;
    }
}

static void get_columns(const struct call *call)
{
    lookup_one(call, write_columns);
}

static void write_row(const struct call *call, const struct answer *answer)
{
    const struct row *row = row_of(call, answer);
    if (!row)
        return;
    resp_write_map(call->out, call->resp3, row->count);
    for (size_t i = 0; i < row->count; i++) {
        resp_write_bulk(call->out, row->columns[i].name);
        resp_write_bulk(call->out, row->columns[i].value);
    }
}

static void get_row(const struct call *call)
{
    lookup_one(call, write_row);
}

static void write_explanation(const struct call *call, const struct answer *answer)
{
    struct explanation_field field;
    size_t count = 0;
    for (struct text rest = answer->value; explanation_next(&rest, &field);)
        count++;
    resp_write_map(call->out, call->resp3, count);
    for (struct text rest = answer->value; explanation_next(&rest, &field);) {
        resp_write_string(call->out, field.name);
        if (field.text)
            resp_write_string(call->out, field.text);
        else
            resp_write_integer(call->out, field.number);
    }
}

static void explain(const struct call *call)
{
    lookup_request(call, REQUEST_EXPLAIN, write_explanation);
}

static void warm(const struct call *call)
{
    lookup_count(call, REQUEST_WARM);
}

const struct command read_commands[] = {
    {"GET", lookup_value, 2, COMMAND_READS | COMMAND_COPIES, KEYS_FIRST, "key",
     .summary = "The value, or nil if there is no such row."},
    {"MGET", get_many, -2, COMMAND_READS | COMMAND_COPIES, KEYS_ALL, "key [key ...]",
     .summary = "The value of each key. If one key fails, the whole reply is its error."},
    {"EXISTS", exists, -2, COMMAND_READS, KEYS_ALL, "key [key ...]",
     .summary = "How many of the keys have a row."},
    {"STRLEN", get_length, 2, COMMAND_READS, KEYS_FIRST, "key",
     .summary = "The value's length in bytes; 0 if there is no row."},
    {"TTL", get_seconds, 2, COMMAND_READS, KEYS_FIRST, "key",
     .summary = "Seconds until the cached value expires; -1 for never, -2 if there is no row."},
    {"PTTL", get_milliseconds, 2, COMMAND_READS, KEYS_FIRST, "key",
     .summary = "Like `TTL`, in milliseconds."},
    {"TYPE", get_type, 2, COMMAND_READS, KEYS_FIRST, "key",
     .summary = "`string`, or `none` if there is no row."},
    {"HGET", get_column, 3, COMMAND_READS, KEYS_FIRST, "key column",
     .summary = "One column of the row as text; nil if it is NULL or not there."},
    {"HMGET", get_columns, -3, COMMAND_READS, KEYS_FIRST, "key column [column ...]",
     .summary = "Like `HGET`, for several columns."},
    {"HGETALL", get_row, 2, COMMAND_READS, KEYS_FIRST, "key",
     .summary = "Every column of the row that is not NULL."},
    {"SW.GET", get_details, 2, COMMAND_READS | COMMAND_COPIES, KEYS_FIRST, "key",
     .summary = "A map of the `value`, its `source`, its `age_ms`, and `stale` as 0 or 1."},
    {"SW.EXPLAIN", explain, 2, COMMAND_READS, KEYS_FIRST, "key",
     .summary = "A map of what each tier holds, how old that is, and what last invalidated it. It "
                "loads nothing."},
    {"SW.WARM", warm, -2, COMMAND_READS, KEYS_ALL, "key [key ...]",
     .summary = "Loads the keys behind all other reads, and counts those that exist."},
    {0},
};
