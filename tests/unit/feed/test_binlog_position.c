#include "base/random.h"
#include "feed/binlog/position.h"
#include "unit/test.h"

#define A "aaaaaaaa-0000-1111-2222-333333333333"
#define B "bbbbbbbb-0000-1111-2222-333333333333"

static void expect_set(bool is_mariadb, const char *text, const char *expected)
{
    struct gtid_set set = {.is_mariadb = is_mariadb};
    struct buffer printed = {0};
    assert_int_equal(gtid_parse(&set, text), expected != NULL);
    gtid_print(&set, &printed);
    if (expected)
        assert_string_equal(buffer_string(&printed), expected);
    buffer_free(&printed);
    buffer_free(&set.ranges);
}

TEST(sets_are_read_as_the_servers_print_them)
{
    expect_set(false, B ":7,\n" A ":1-3:9:t_1:2," A ":4#12:6#13",
               A ":1-4:6-6:9-9," A ":t_1:2-2," B ":7-7");
    expect_set(true, "1-2-9,0-1-5,1-3-10", "0-1-5,1-3-10");
    expect_set(false, "", "");
    expect_set(false, A ":'", NULL);
    expect_set(true, "0-1", NULL);
}

TEST(a_set_contains_exactly_what_was_added)
{
    struct random random = {1};
    struct gtid_set set = {0}, one = {0};
    bool added[300] = {0};
    for (int round = 0; round < 150; round++) {
        uint64_t first = 1 + (uint64_t)random_below(&random, 290),
                 last = first + (uint64_t)random_below(&random, 4);
        gtid_add(&set, &(struct gtid_range){.first = first, .last = last});
        memset(added + first, true, last - first + 1);
        for (uint64_t n = 1; n + 1 < COUNT_OF(added); n++) {
            buffer_clear(&one.ranges);
            gtid_add(&one, &(struct gtid_range){.first = n, .last = n + 1});
            assert_int_equal(gtid_contains(&set, &one), added[n] && added[n + 1]);
        }
    }
    buffer_free(&set.ranges);
    buffer_free(&one.ranges);
}

TEST(a_tagged_gtid_is_read_as_mysql_wrote_it)
{
    struct cursor body =
        cursor_of(TEXT("\x02\x6e\0\0\0\x02\xa9\x02\xa9\x02\xa9\x02\xa9\x02\xfd\x03\xfd\x03\0\0"
                       "\x22\x22\x44\x44\x44\x44\x44\x44\x04\x03\x17\x11\x06\x02t\x08"));
    struct gtid_range gtid;
    gtid_read(&body, true, &gtid);
    assert_false(body.failed);
    assert_memory_equal(gtid.source.uuid,
                        "\xaa\xaa\xaa\xaa\xff\xff\0\0\x11\x11\x22\x22\x22\x22\x22\x22", 16);
    assert_string_equal(gtid.source.tag, "t");
    assert_int_equal(gtid.last, 70000);
}

TEST(a_position_is_read_back_and_one_of_another_format_is_refused)
{
    struct position position = {.server = 1, .born = 2, .layout = 3, .has_gtids = true}, copy = {0};
    struct buffer printed = {0};
    assert_true(position_move(&position, TEXT("my.host-bin.1000000"), 4) &&
                gtid_parse(&position.gtids, A ":1-5"));
    position_print(&position, &printed);
    assert_true(position_parse(&copy, buffer_text(&printed)));
    assert_memory_equal(&copy, &position, offsetof(struct position, has_gtids));
    assert_true(copy.has_gtids && gtid_contains(&copy.gtids, &position.gtids));
    assert_true(place_is_before(place_of("my.host-bin.999999", 900), copy.place));
    position_free(&copy);
    printed.data[0]++;
    assert_false(position_parse(&copy, buffer_text(&printed)));
    position_free(&position);
    buffer_free(&printed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sets_are_read_as_the_servers_print_them),
        cmocka_unit_test(a_set_contains_exactly_what_was_added),
        cmocka_unit_test(a_tagged_gtid_is_read_as_mysql_wrote_it),
        cmocka_unit_test(a_position_is_read_back_and_one_of_another_format_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
