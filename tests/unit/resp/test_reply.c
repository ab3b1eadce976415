#include "resp/reply.h"

#include "base/macro.h"
#include "base/random.h"
#include "unit/test.h"

#include <stdlib.h>

static const char *const samples[] = {
    "+OK\r\n",
    "-ERR no\r\n",
    ":-9223372036854775808\r\n",
    "$0\r\n\r\n",
    "$4\r\n\r\n\r\n\r\n",
    "$-1\r\n",
    "*-1\r\n",
    "*0\r\n",
    "*3\r\n:5\r\n*1\r\n$1\r\na\r\n$-1\r\n",
    "_\r\n",
    "#t\r\n",
    ",-inf\r\n",
    "(3492890328409238509324850943850943825024385\r\n",
    "!6\r\nERR no\r\n",
    "=7\r\ntxt:abc\r\n",
    "%1\r\n+key\r\n~2\r\n:1\r\n:2\r\n",
    ">2\r\n+invalidate\r\n_\r\n",
    "*1\r\n|1\r\n+ttl\r\n:3\r\n:7\r\n",
};

/* On a copy of exactly that size, so that a sanitizer sees any read past the end. */
static enum reply_progress scan(struct reply_scanner *scanner, const char *data, size_t size)
{
    char *copy = memcpy(malloc(MAX(size, 1)), data, size);
    enum reply_progress progress = reply_scan(scanner, (struct text){copy, size});
    free(copy);
    return progress;
}

TEST(a_reply_is_whole_at_its_last_byte_and_not_before)
{
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct reply_scanner scanner = {.missing = 1};
        size_t size = strlen(samples[i]);
        for (size_t part = 0; part < size; part++)
            assert_int_equal(scan(&scanner, samples[i], part), REPLY_PARTIAL);
        assert_int_equal(scan(&scanner, samples[i], size), REPLY_WHOLE);
        assert_int_equal(scanner.size, size);
    }
}

TEST(a_scan_stops_after_the_replies_that_it_was_asked_for)
{
    struct text input = TEXT("*1\r\n:1\r\n+two\r\n+three\r\n");
    struct reply_scanner scanner = {.missing = 2};
    assert_int_equal(reply_scan(&scanner, input), REPLY_WHOLE);
    assert_int_equal(scanner.size, 14);
    assert_text(reply_take(&input), "*1\r\n:1\r\n");
    assert_text(input, "+two\r\n+three\r\n");
}

TEST(a_long_line_is_not_searched_twice)
{
    struct reply_scanner scanner = {.missing = 1};
    assert_int_equal(reply_scan(&scanner, TEXT("+abcdef")), REPLY_PARTIAL);
    assert_int_equal(reply_scan(&scanner, TEXT("+a\ncdef\r\n")), REPLY_WHOLE);
}

TEST(what_is_not_resp_is_invalid)
{
    static const char *const inputs[] = {
        "HTTP/1.1 400\r\n",
        "+OK\n",
        "+\n",
        ":1x\r\n",
        ":\r\n",
        "$-2\r\n",
        "%-1\r\n",
        "$1\r\nab\r\n",
        "$1\r\ra\r\n",
        "*9223372036854775807\r\n",
        "$99999999999999999999999999999999",
        "%1099511627776\r\n%1099511627776\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        assert_int_equal(scan(&(struct reply_scanner){.missing = 1}, inputs[i], strlen(inputs[i])),
                         REPLY_INVALID);
}

TEST(elements_come_one_at_a_time_with_nulls_and_errors_made_alike)
{
    struct text rest = TEXT("%2\r\n$2\r\nab\r\n:-3\r\n$-1\r\n!7\r\nBUSY no\r\n");
    assert_int_equal(reply_next(&rest).number, 4);
    assert_text(reply_next(&rest).text, "ab");
    assert_int_equal(reply_next(&rest).number, -3);
    assert_int_equal(reply_next(&rest).type, '_');
    struct reply error = reply_next(&rest);
    assert_true(reply_is_error(error, "BUSY"));
    assert_false(reply_is_error(error, "BUS"));
    assert_int_equal(reply_next(&rest).type, 0);
}

TEST(damaged_replies_scan_alike_whole_and_byte_by_byte)
{
    static const char alphabet[] = "+-:$*%|019\r\n";
    struct random random = {7};
    for (int round = 0; round < 20000; round++) {
        char input[64];
        const char *sample = samples[random_below(&random, COUNT_OF(samples))];
        size_t size = strlen(sample);
        memcpy(input, sample, size + 1);
        input[random_below(&random, (int64_t)size)] =
            alphabet[random_below(&random, sizeof alphabet)];

        struct reply_scanner whole = {.missing = 1}, slow = whole;
        enum reply_progress progress = REPLY_PARTIAL;
        for (size_t part = 1; part <= size && progress == REPLY_PARTIAL; part++)
            progress = scan(&slow, input, part);
        assert_int_equal(scan(&whole, input, size), progress);
        assert_int_equal(whole.size, slow.size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_is_whole_at_its_last_byte_and_not_before),
        cmocka_unit_test(a_scan_stops_after_the_replies_that_it_was_asked_for),
        cmocka_unit_test(a_long_line_is_not_searched_twice),
        cmocka_unit_test(what_is_not_resp_is_invalid),
        cmocka_unit_test(elements_come_one_at_a_time_with_nulls_and_errors_made_alike),
        cmocka_unit_test(damaged_replies_scan_alike_whole_and_byte_by_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
