#include "unit/core/rig.h"

enum {
    ROWS = 1000,
    ABSENT = 1000000, /* and up */
};

static struct rig *start(const char *cache_options, int rows)
{
    struct rig *rig = rig_create("", cache_options);
    rig->rows = rows;
    rig_run(rig);
    return rig;
}

/* Reads absent keys, one a millisecond. Returns how many the filter answered. */
static int flood(struct rig *rig, int count)
{
    static int next = ABSENT;
    int denied = 0;
    for (int i = 0; i < count; i++) {
        struct call *call = rig_get_number(rig, next++);
        denied += call->answers && call->request.answer.source == SOURCE_FILTER;
        while (rig_running(rig) > 0)
            rig_load(rig, NULL);
        rig_wait(rig, 1);
    }
    return denied;
}

/* Whether a read of this key reaches the origin, which has it. */
static bool finds(struct rig *rig, int number)
{
    struct call *call = rig_get_number(rig, number);
    for (; !call->answers; rig_wait(rig, 1)) {
        if (rig_running(rig) > 0)
            rig_load(rig, "row");
    }
    return call->request.answer.status == ANSWER_OK && call->request.answer.source != SOURCE_FILTER;
}

TEST(a_trusted_filter_answers_a_flood_but_not_ordinary_misses)
{
    struct rig *rig = start("filter: trusted", ROWS);
    assert_true(finds(rig, ROWS + 1));
    assert_in_range(flood(rig, 5000), 4850, 4900);
    assert_in_range(rig->queries, 100, 150);
    for (int row = 0; row < ROWS; row++)
        assert_true(finds(rig, row));

    rig_wait(rig, 2000);
    assert_true(finds(rig, ROWS + 2));
    rig_stop(rig);
}

TEST(in_a_flood_an_insert_is_found_once_it_is_heard_and_bad_keys_are_still_errors)
{
    struct rig *rig = start("filter: trusted, params: {id: int}", ROWS);
    flood(rig, 200);
    assert_false(finds(rig, 5000));
    rig_delete(rig, "item:5000");
    assert_true(finds(rig, 5000));
    assert_status(rig_get(rig, "item:abc"), ANSWER_INVALID_KEY);
    rig_stop(rig);
}

TEST(a_filter_that_is_not_complete_never_answers)
{
    const char *options[] = {"", "filter: on", "filter: off",
                             "filter: trusted, consistency: strict", "filter: trusted"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct rig *rig = rig_create("", options[i]);
        rig->rows = ROWS;
        rig->inexact = i == COUNT_OF(options) - 1;
        assert_int_equal(flood(rig, 1000), 0);
        assert_true(finds(rig, 5000));
        rig_stop(rig);
    }
}

TEST(suspects_in_a_flood_have_one_connection_and_readers_do_not_wait_for_them)
{
    struct rig *rig = start("", ROWS);
    flood(rig, 300);
    for (int i = 0; i < 5000; i++)
        rig_submit_number(rig, "item", 2 * ABSENT + i);
    rig_wait(rig, 50);
    assert_int_equal(rig_running(rig), 1);
    rig_get(rig, "item:7");
    assert_int_equal(rig_running(rig), 2);
    rig_stop(rig);
}

TEST(a_clear_silences_the_filter_until_it_is_built_again)
{
    struct rig *rig = start("filter: trusted", ROWS);
    flood(rig, 200);
    rig->rows = 2 * ROWS;
    rig_submit(rig, REQUEST_CLEAR, "item");
    assert_true(finds(rig, ROWS + 1));
    assert_int_equal(flood(rig, 500), 0);
    assert_in_range(flood(rig, 2000), 1000, 2000);
    assert_true(finds(rig, ROWS + 2));
    rig_stop(rig);
}

TEST(a_build_has_keys_invalidated_just_before_and_during_its_scan)
{
    struct rig *rig = rig_create("", "filter: trusted");
    rig->rows = ROWS;
    rig->scans_wait = true;
    rig_delete(rig, "item:1000"); /* before its commit */
    rig_wait(rig, 999);
    rig->rows++;
    rig_wait(rig, 1);
    rig_delete(rig, "item:5000");
    rig_return(rig, rig_oldest(rig));

    assert_in_range(flood(rig, 300), 150, 200);
    assert_true(finds(rig, 1000));
    assert_true(finds(rig, 5000));
    rig_stop(rig);
}

TEST(a_filter_is_sized_for_its_table_and_grows_as_it_fills)
{
    struct rig *rig = start("filter: {mode: trusted, capacity: 100}", 20000);
    assert_in_range(flood(rig, 1000), 850, 900);

    for (; rig->rows < 200000; rig->rows++) {
        char key[32];
        snprintf(key, sizeof key, "item:%d", rig->rows);
        rig_delete(rig, key);
    }
    rig_wait(rig, 3000);
    assert_in_range(flood(rig, 1000), 850, 900);
    assert_true(finds(rig, 199999));
    rig_stop(rig);
}

TEST(for_many_rows_the_filter_answers_an_empty_array)
{
    struct rig *rig = start("filter: trusted, rows: many", ROWS);
    for (int i = 0; i < 200; i++)
        rig_submit_number(rig, "item", ABSENT + i);
    assert_value(rig_get_number(rig, 5000), "[]");
    rig_stop(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trusted_filter_answers_a_flood_but_not_ordinary_misses),
        cmocka_unit_test(
            in_a_flood_an_insert_is_found_once_it_is_heard_and_bad_keys_are_still_errors),
        cmocka_unit_test(a_filter_that_is_not_complete_never_answers),
        cmocka_unit_test(suspects_in_a_flood_have_one_connection_and_readers_do_not_wait_for_them),
        cmocka_unit_test(a_clear_silences_the_filter_until_it_is_built_again),
        cmocka_unit_test(a_build_has_keys_invalidated_just_before_and_during_its_scan),
        cmocka_unit_test(a_filter_is_sized_for_its_table_and_grows_as_it_fills),
        cmocka_unit_test(for_many_rows_the_filter_answers_an_empty_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
