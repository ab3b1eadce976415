#include "unit/test.h"

#include "feed/postgres/snapshot.h"

TEST(a_snapshot_sees_what_has_ended_and_nothing_that_runs_or_comes_later)
{
    assert_true(snapshot_sees("10:20:10,14,15", 9));
    assert_true(snapshot_sees("10:20:10,14,15", 13));
    assert_false(snapshot_sees("10:20:10,14,15", 10));
    assert_false(snapshot_sees("10:20:10,14,15", 15));
    assert_false(snapshot_sees("10:20:10,14,15", 20));
    assert_false(snapshot_sees("10:10:", 10));
}

TEST(a_streams_short_ids_compare_rightly_across_wraparound)
{
    const char *snapshot = "4294967290:4294967306:4294967290,4294967301";
    assert_true(snapshot_sees(snapshot, 4294967295));
    assert_true(snapshot_sees(snapshot, 4));
    assert_false(snapshot_sees(snapshot, 5));
    assert_false(snapshot_sees(snapshot, 10));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_sees_what_has_ended_and_nothing_that_runs_or_comes_later),
        cmocka_unit_test(a_streams_short_ids_compare_rightly_across_wraparound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
