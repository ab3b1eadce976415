#include "origin/json.h"

#include "base/random.h"
#include "unit/test.h"

#include <jansson.h>

TEST(strings_escape_what_json_needs_and_replace_what_is_not_utf8)
{
    struct buffer out = {0};
    json_write_string(&out, TEXT("a\"\\\n\0\x1f/é\xff\xed\xa0\x80\xc3"));
    assert_text(buffer_text(&out),
                "\"a\\\"\\\\\\n\\u0000\\u001f/é\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\"");
    buffer_free(&out);
}

TEST(documents_lose_their_spaces_and_nothing_else)
{
    struct buffer out = {0};
    assert_true(
        json_write_document(&out, TEXT(" {\"a b\" : [ 1.10 ,\n-0e+5, \"\\u00e9\", [ ] ] } ")));
    assert_text(buffer_text(&out), "{\"a b\":[1.10,-0e+5,\"\\u00e9\",[]]}");
    buffer_free(&out);
}

TEST(depth_costs_no_stack)
{
    enum {
        DEPTH = 300000
    };
    struct buffer in = {0}, out = {0};
    for (int i = 0; i < 2 * DEPTH; i++)
        buffer_append_byte(&in, i < DEPTH ? '[' : ']');
    assert_true(json_write_document(&out, buffer_text(&in)));
    assert_int_equal(out.size, in.size);
    buffer_free(&in);
    buffer_free(&out);
}

TEST(agrees_with_jansson_on_what_is_a_document)
{
    static const char *const pieces[] = {"{",  "}", "[",  "]",  ",",   ":",    " ",      "\"a\"",
                                         "\"", "0", "-1", ".5", "\\n", "null", "\"k\":", "\xff"};
    struct random random = {1};
    struct buffer in = {0}, out = {0};
    int valid = 0;
    for (int round = 0; round < 200000; round++) {
        buffer_clear(&in);
        buffer_clear(&out);
        for (uint64_t left = 1 + random_next(&random) % 6; left > 0; left--)
            buffer_append(&in, text_of(pieces[random_next(&random) % COUNT_OF(pieces)]));
        json_t *expected = json_loadb(in.data, in.size, JSON_DECODE_ANY, NULL);
        if (json_write_document(&out, buffer_text(&in)) != (expected != NULL))
            fail_msg("%s", buffer_string(&in));
        json_t *actual = json_loadb(buffer_text(&out).data, out.size, JSON_DECODE_ANY, NULL);
        assert_true(expected ? json_equal(expected, actual) : out.size == 0);
        valid += expected != NULL;
        json_decref(expected);
        json_decref(actual);
    }
    assert_true(valid > 1000);
    buffer_free(&in);
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_escape_what_json_needs_and_replace_what_is_not_utf8),
        cmocka_unit_test(documents_lose_their_spaces_and_nothing_else),
        cmocka_unit_test(depth_costs_no_stack),
        cmocka_unit_test(agrees_with_jansson_on_what_is_a_document),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
