#include "resp/write.h"

#include "unit/test.h"

TEST(integers_of_any_size_are_written_whole)
{
    struct buffer out = {0};
    static const int64_t numbers[] = {0, 9, 10, -1, 100, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        resp_write_integer(&out, numbers[i]);
    assert_text(buffer_text(&out), ":0\r\n:9\r\n:10\r\n:-1\r\n:100\r\n:9223372036854775807\r\n"
                                   ":-9223372036854775808\r\n");
    buffer_free(&out);
}

TEST(an_error_is_one_line_whatever_it_holds)
{
    struct buffer out = {0};
    resp_write_error(&out, TEXT("ERR a\r\n+OK\0b"));
    assert_text(buffer_text(&out), "-ERR a  +OK b\r\n");
    buffer_free(&out);
}

TEST(each_protocol_gets_its_own_types)
{
    static const char *const expected[] = {"$-1\r\n*4\r\n*2\r\n$1\r\na\r\n",
                                           "_\r\n%2\r\n~2\r\n=5\r\ntxt:a\r\n"};
    for (int resp3 = 0; resp3 < 2; resp3++) {
        struct buffer out = {0};
        resp_write_nil(&out, resp3);
        resp_write_map(&out, resp3, 2);
        resp_write_set(&out, resp3, 2);
        resp_write_verbatim(&out, resp3, TEXT("a"));
        assert_text(buffer_text(&out), expected[resp3]);
        buffer_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_of_any_size_are_written_whole),
        cmocka_unit_test(an_error_is_one_line_whatever_it_holds),
        cmocka_unit_test(each_protocol_gets_its_own_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
