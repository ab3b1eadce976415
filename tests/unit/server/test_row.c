#include "server/row.h"

#include "unit/test.h"

#include <stdlib.h>

static void check(const char *json, const char *columns)
{
    struct row row = {0};
    struct buffer found = {0};
    assert_int_equal(row_parse(&row, text_of(json)), ROW_READY);
    for (const struct column *column = row.columns; column < row.columns + row.count; column++)
        buffer_printf(&found, "%.*s=%.*s;", (int)column->name.size, column->name.data,
                      (int)column->value.size, column->value.data);
    assert_text(buffer_text(&found), columns);
    buffer_free(&found);
    row_free(&row);
}

TEST(numbers_keep_every_digit)
{
    check("{\"a\":12345678901234567890123.10,\"b\":-1e+400,\"c\":true}",
          "a=12345678901234567890123.10;b=-1e+400;c=true;");
}

TEST(strings_and_names_are_unescaped)
{
    check("{\"a\\\"b\":\"\\\\\",\"c\":\"\\n\\/\\u00e9\\ud83d\\ude00\\ud83dx\"}",
          "a\"b=\\;c=\n/é😀\xEF\xBF\xBDx;");
}

TEST(null_is_no_column_but_its_spelling_is)
{
    check("{\"a\":null,\"b\":\"null\",\"c\":\"\"}", "b=null;c=;");
}

TEST(nested_values_keep_their_text)
{
    check("{ \"a\" : {\"b\": [1, \"}\\\"]\"]} , \"c\": [] }", "a={\"b\": [1, \"}\\\"]\"]};c=[];");
}

TEST(a_row_cut_short_anywhere_is_malformed)
{
    struct text json = TEXT("{\"a\":\"\\u0041\\\\\",\"b\":[{\"c\":\"\\\"\"}],\"d\":1}");
    struct row row = {0};
    for (size_t size = 1; size < json.size; size++) {
        char *copy = memcpy(malloc(size), json.data, size);
        assert_int_equal(row_parse(&row, (struct text){copy, size}), ROW_MALFORMED);
        free(copy);
    }
    row_free(&row);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_keep_every_digit),
        cmocka_unit_test(strings_and_names_are_unescaped),
        cmocka_unit_test(null_is_no_column_but_its_spelling_is),
        cmocka_unit_test(nested_values_keep_their_text),
        cmocka_unit_test(a_row_cut_short_anywhere_is_malformed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
