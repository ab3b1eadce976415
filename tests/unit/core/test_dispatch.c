#include "unit/core/rig.h"

TEST(a_lone_miss_leaves_at_once_and_others_gather_behind_it)
{
    struct rig *rig = rig_start("", "");
    rig_get(rig, "item:1");
    assert_int_equal(rig->queries, 1);
    rig_get(rig, "item:2");
    rig_get(rig, "item:3");
    assert_int_equal(rig->queries, 1);
    rig_load(rig, "row");
    assert_int_equal(rig_oldest(rig)->count, 2);
    rig_stop(rig);
}

TEST(a_slow_query_holds_up_the_next_only_briefly)
{
    struct rig *rig = rig_start("", "");
    rig_get(rig, "item:1");
    rig_get(rig, "item:2");
    rig_wait(rig, 5);
    assert_int_equal(rig_running(rig), 2);
    rig_stop(rig);
}

TEST(queries_in_flight_never_exceed_connections_and_caches_take_turns)
{
    struct rig *rig = rig_start("connections: 2", "");
    for (int i = 0; i < 5000; i++)
        rig_submit_number(rig, "item", i);
    rig_run(rig);
    struct call *other = rig_get(rig, "other:1");
    for (int done = 0; !other->answers; done++) {
        assert_int_equal(rig_running(rig), 2);
        assert_in_range(done, 0, 3);
        rig_load(rig, "row");
    }
    rig_stop(rig);
}

TEST(one_bad_key_does_not_fail_its_neighbours)
{
    struct rig *rig = rig_start("", "");
    struct call *calls[32];
    for (int i = 0; i < 32; i++)
        calls[i] = rig_submit_number(rig, "item", i);
    rig_run(rig);
    while (rig_running(rig) > 0) {
        struct batch *batch = rig_oldest(rig);
        bool spoilt = false;
        for (size_t i = 0; i < batch->count; i++)
            spoilt |= text_equal(batch->loads[i].key, TEXT("item:13"));
        if (spoilt)
            rig_fail(rig, BATCH_REJECTED);
        else
            rig_load(rig, "row");
    }
    for (int i = 0; i < 32; i++)
        assert_status(calls[i], i == 13 ? ANSWER_UNAVAILABLE : ANSWER_OK);
    assert_in_range(rig->queries, 2, 16);
    rig_stop(rig);
}

TEST(a_key_whose_readers_have_given_up_is_not_sent)
{
    struct rig *rig = rig_start("connections: 1, timeout: 10s", "");
    rig_get(rig, "item:1");
    struct call *queued = rig_get(rig, "item:2");
    rig_wait(rig, 2000);
    assert_status(queued, ANSWER_UNAVAILABLE);
    rig_load(rig, "row");
    assert_int_equal(rig->queries, 1);
    rig_stop(rig);
}

TEST(refreshes_leave_connections_for_readers)
{
    struct rig *rig = rig_start("connections: 4", "refresh: 1s");
    for (int i = 0; i < 1000; i++)
        rig_submit_number(rig, "item", i);
    for (rig_run(rig); rig_running(rig) > 0;)
        rig_load(rig, "row");
    rig_wait(rig, 1000);
    for (int i = 0; i < 1000; i++)
        assert_value(rig_submit_number(rig, "item", i), "row");
    rig_wait(rig, 100);
    assert_int_equal(rig_running(rig), 1);
    rig_get(rig, "item:1000");
    assert_int_equal(rig_running(rig), 2);
    rig_stop(rig);
}

TEST(refreshes_that_trickle_in_leave_in_batches)
{
    struct rig *rig = rig_start("", "refresh: 1s");
    for (int i = 0; i < 1000; i++)
        rig_submit_number(rig, "item", i);
    for (rig_run(rig); rig_running(rig) > 0;)
        rig_load(rig, "row");
    rig_wait(rig, 1000);
    rig->queries = 0;
    for (int i = 0; i < 1000; i++, rig_wait(rig, 1)) {
        assert_value(rig_get_number(rig, i), "row");
        if (rig_running(rig) > 0)
            rig_load(rig, "row");
    }
    assert_in_range(rig->queries, 15, 25);
    rig_stop(rig);
}

/* Serves a burst from an origin that takes this long a query and a key. Returns the queries. */
static size_t serve_burst(int64_t query_ms, int64_t key_ms)
{
    struct rig *rig = rig_start("connections: 1", "deadline: 1h");
    for (int i = 0; i < 2000; i++)
        rig_submit_number(rig, "item", i);
    for (rig_run(rig); rig_running(rig) > 0;) {
        int64_t elapsed_ms = query_ms + key_ms * (int64_t)rig_oldest(rig)->count;
        rig_wait(rig, MIN(elapsed_ms, 1000));
        if (elapsed_ms < 1000)
            rig_load(rig, "row");
        else
            rig_fail(rig, BATCH_TIMED_OUT);
    }
    LIST_EACH(call, &rig->calls, struct call, link)
        assert_value(call, "row");
    size_t queries = rig->queries;
    rig_stop(rig);
    return queries;
}

TEST(batches_are_as_large_as_the_timeout_allows)
{
    assert_in_range(serve_burst(5, 0), 8, 12);
    assert_in_range(serve_burst(700, 0), 8, 12);
    assert_in_range(serve_burst(0, 5), 20, 40);
    assert_in_range(serve_burst(0, 100), 250, 700);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_miss_leaves_at_once_and_others_gather_behind_it),
        cmocka_unit_test(a_slow_query_holds_up_the_next_only_briefly),
        cmocka_unit_test(queries_in_flight_never_exceed_connections_and_caches_take_turns),
        cmocka_unit_test(one_bad_key_does_not_fail_its_neighbours),
        cmocka_unit_test(a_key_whose_readers_have_given_up_is_not_sent),
        cmocka_unit_test(refreshes_leave_connections_for_readers),
        cmocka_unit_test(refreshes_that_trickle_in_leave_in_batches),
        cmocka_unit_test(batches_are_as_large_as_the_timeout_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
