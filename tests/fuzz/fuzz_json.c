/* Rows as JSON, written for an origin and taken apart for HGET. Jansson is the judge of both. */
#include "fuzz/fuzz.h"
#include "origin/json.h"
#include "server/row.h"

#include <jansson.h>

static json_t *judge(struct text json)
{
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    /* Jansson passes over a NUL that follows a number or a word. */
    return memchr(json.data, 0, json.size) ? NULL : json_loadb(json.data, json.size, flags, NULL);
}

static void check_columns(struct text json, json_t *object)
{
    struct row row = {0};
    assert(row_parse(&row, json) == ROW_READY);
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value)
    {
        const struct column *column = row_find(&row, text_of(name));
        struct text string = {json_string_value(value), json_string_length(value)};
        assert(!column == json_is_null(value));
        assert(!string.data || text_equal(column->value, string));
    }
    row_free(&row);
}

/* Jansson refuses some JSON, such as huge numbers, so only what it takes is compared. */
static void try_document(struct text input)
{
    struct buffer written = {0};
    struct row row = {0};
    bool is_json = json_write_document(&written, input);
    bool is_row = row_parse(&row, input) == ROW_READY;
    assert(!is_json || is_row == (written.data[0] == '{'));

    json_t *typed = judge(input), *copied = judge(buffer_text(&written));
    assert(!typed == !copied && (!typed || json_equal(typed, copied)));
    if (json_is_object(typed))
        check_columns(input, typed);
    json_decref(typed);
    json_decref(copied);
    row_free(&row);
    buffer_free(&written);
}

static void try_string(struct text input)
{
    struct buffer written = {0};
    buffer_append(&written, TEXT("{\"a\":"));
    json_write_string(&written, input);
    buffer_append_byte(&written, '}');
    json_t *object = judge(buffer_text(&written)), *string = json_stringn(input.data, input.size);
    assert(object && (!string || json_equal(string, json_object_get(object, "a"))));
    check_columns(buffer_text(&written), object);
    json_decref(object);
    json_decref(string);
    buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_document(fuzz_input(data, size));
    try_string(fuzz_input(data, size));
    return 0;
}
