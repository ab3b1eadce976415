#include "unit/core/rig.h"

TEST(many_readers_of_one_key_cost_one_query)
{
    struct rig *rig = rig_start("", "");
    struct call *calls[500];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = rig_get(rig, "item:1");
    rig_load(rig, "row");
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_value(calls[i], "row");
    assert_value(rig_get(rig, "item:1"), "row");
    assert_int_equal(rig->queries, 1);
    rig_stop(rig);
}

TEST(an_overtaken_load_serves_only_those_who_were_waiting)
{
    static const struct {
        enum request_kind kind;
        const char *name;
    } ways[] = {
        {REQUEST_INVALIDATE, "item:a"}, {REQUEST_INVALIDATE, "item:A"}, {REQUEST_CLEAR, "item"}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct rig *rig = rig_start("double_delete: 0s", "");
        struct call *early = rig_get(rig, "item:A");
        rig_submit(rig, ways[i].kind, ways[i].name);
        struct call *late = rig_get(rig, "item:A");
        rig_wait(rig, 10);

        rig_load(rig, "old");
        assert_value(early, "old");
        assert_waiting(late);
        assert_waiting(rig_get(rig, "item:A"));
        rig_load(rig, "new");
        assert_value(late, "new");
        assert_value(rig_get(rig, "item:A"), "new");
        rig_stop(rig);
    }
}

TEST(each_spelling_is_kept_and_none_outlives_an_invalidation)
{
    struct rig *rig = rig_start("", "");
    const char *spellings[] = {"item:rene", "item:RENE", "item:René", "item:rene "};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        rig_fill(rig, spellings[i], spellings[i]);
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_value(rig_get(rig, spellings[i]), spellings[i]);
    rig_delete(rig, "item:Rene");
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_waiting(rig_get(rig, spellings[i]));
    rig_stop(rig);
}

TEST(a_row_whose_invalidation_would_miss_it_is_not_kept)
{
    struct rig *rig = rig_start("", "");
    struct call *call = rig_get(rig, "item:1");
    rig_oldest(rig)->loads[0].unfenced = true;
    rig_load(rig, "row");
    assert_value(call, "row");
    assert_waiting(rig_get(rig, "item:1"));
    rig_stop(rig);
}

TEST(a_clear_leaves_other_caches_alone)
{
    struct rig *rig = rig_start("", "");
    rig_fill(rig, "item:1", "row");
    rig_fill(rig, "other:1", "row");
    assert_status(rig_submit(rig, REQUEST_CLEAR, "item"), ANSWER_OK);
    assert_status(rig_submit(rig, REQUEST_CLEAR, "none"), ANSWER_NO_CACHE);
    assert_waiting(rig_get(rig, "item:1"));
    assert_value(rig_get(rig, "other:1"), "row");
    rig_stop(rig);
}

TEST(ttl_counts_from_the_start_of_the_load)
{
    struct rig *rig = rig_start("", "ttl: 10s, jitter: 0%, refresh: off");
    rig_get(rig, "item:1");
    rig_wait(rig, 900);
    rig_load(rig, "row");
    rig_wait(rig, 9099);
    struct call *last = rig_get(rig, "item:1");
    assert_value(last, "row");
    assert_int_equal(last->request.answer.age_ms, 9999);
    assert_int_equal(last->request.answer.ttl_ms, 1);
    rig_wait(rig, 1);
    assert_waiting(rig_get(rig, "item:1"));
    rig_stop(rig);
}

TEST(no_reader_joins_a_load_older_than_ttl)
{
    struct rig *rig = rig_start("", "ttl: 100ms");
    rig_get(rig, "item:1");
    rig_wait(rig, 100);
    struct call *late = rig_get(rig, "item:1");
    rig_load(rig, "old");
    assert_waiting(late);
    rig_stop(rig);
}

TEST(jitter_only_shortens_lives_and_spreads_them)
{
    struct rig *rig = rig_start("", "ttl: 100s, jitter: 10%");
    int64_t least_ms = TIME_NEVER, most_ms = 0;
    for (int i = 0; i < 200; i++) {
        char key[32];
        snprintf(key, sizeof key, "item:%d", i);
        rig_fill(rig, key, "row");
        int64_t ttl_ms = rig_get(rig, key)->request.answer.ttl_ms;
        least_ms = MIN(least_ms, ttl_ms);
        most_ms = MAX(most_ms, ttl_ms);
    }
    assert_in_range(least_ms, 90000, 91000);
    assert_in_range(most_ms, 99000, 100000);
    rig_stop(rig);
}

TEST(absence_is_remembered_until_its_own_ttl_or_a_delete)
{
    struct rig *rig = rig_start("double_delete: 0s", "absent_ttl: 5s, jitter: 0%");
    rig_fill(rig, "item:1", NULL);
    rig_wait(rig, 4999);
    assert_status(rig_get(rig, "item:1"), ANSWER_ABSENT);
    rig_wait(rig, 1);
    rig_fill(rig, "item:1", NULL);
    rig_delete(rig, "item:1");
    rig_fill(rig, "item:1", "");
    assert_value(rig_get(rig, "item:1"), "");
    rig_stop(rig);
}

TEST(an_absent_ttl_of_zero_remembers_nothing)
{
    struct rig *rig = rig_start("", "absent_ttl: 0s");
    rig_fill(rig, "item:1", NULL);
    assert_waiting(rig_get(rig, "item:1"));
    rig_stop(rig);
}

TEST(readers_past_refresh_are_answered_at_once_and_start_one_reload)
{
    struct rig *rig = rig_start("", "ttl: 100s, jitter: 0%, refresh: 50%");
    rig_fill(rig, "item:1", "old");
    rig_wait(rig, 49999);
    assert_value(rig_get(rig, "item:1"), "old");
    assert_int_equal(rig->queries, 1);
    for (int i = 0; i < 15; i++) {
        rig_wait(rig, 100);
        assert_value(rig_get(rig, "item:1"), "old");
    }
    assert_int_equal(rig->queries, 2);
    rig_load(rig, "new");
    assert_value(rig_get(rig, "item:1"), "new");
    rig_stop(rig);
}

TEST(a_refresh_that_fails_is_tried_again_and_one_that_is_overtaken_is_not_kept)
{
    struct rig *rig = rig_start("double_delete: 0s", "refresh: 1s");
    rig_fill(rig, "item:1", "old");
    rig_wait(rig, 1000);
    rig_get(rig, "item:1");
    rig_fail(rig, BATCH_UNREACHABLE);
    assert_value(rig_get(rig, "item:1"), "old");
    assert_int_equal(rig->queries, 2);

    rig_wait(rig, 1000);
    assert_value(rig_get(rig, "item:1"), "old");
    rig_delete(rig, "item:1");
    rig_load(rig, "older");
    assert_waiting(rig_get(rig, "item:1"));
    rig_stop(rig);
}

TEST(a_refresh_that_finds_no_row_removes_the_value)
{
    struct rig *rig = rig_start("", "refresh: 1s, absent_ttl: 0s");
    rig_fill(rig, "item:1", "old");
    rig_wait(rig, 1000);
    rig_get(rig, "item:1");
    rig_load(rig, NULL);
    assert_waiting(rig_get(rig, "item:1"));
    rig_stop(rig);
}

TEST(what_is_loaded_in_a_double_delete_window_ends_with_it)
{
    for (enum request_kind kind = REQUEST_INVALIDATE; kind <= REQUEST_CLEAR; kind++) {
        struct rig *rig = rig_start("double_delete: 1s", "stale_if_error: 1h");
        rig_submit(rig, kind, kind == REQUEST_CLEAR ? "item" : "item:1");
        rig_wait(rig, 400);
        rig_fill(rig, "item:1", "before the commit");
        rig_wait(rig, 599);
        assert_value(rig_get(rig, "item:1"), "before the commit");
        rig_wait(rig, 1);
        struct call *call = rig_get(rig, "item:1");
        rig_fail(rig, BATCH_UNREACHABLE);
        assert_status(call, ANSWER_UNAVAILABLE);

        rig_fill(rig, "item:1", "after");
        rig_wait(rig, 60000);
        assert_value(rig_get(rig, "item:1"), "after");
        rig_stop(rig);
    }
}

TEST(the_end_of_the_window_overtakes_a_load_begun_in_it)
{
    struct rig *rig = rig_start("double_delete: 500ms", "");
    rig_delete(rig, "item:1");
    rig_get(rig, "item:1");
    rig_wait(rig, 500);
    struct call *late = rig_get(rig, "item:1");
    rig_load(rig, "old");
    assert_waiting(late);
    rig_load(rig, "new");
    assert_value(late, "new");
    rig_stop(rig);
}

TEST(each_reader_has_its_own_deadline_and_the_load_goes_on)
{
    struct rig *rig = rig_start("timeout: 10s", "deadline: 1s");
    struct call *first = rig_get(rig, "item:1");
    rig_wait(rig, 600);
    struct call *second = rig_get(rig, "item:1");
    rig_wait(rig, 399);
    assert_waiting(first);
    rig_wait(rig, 1);
    assert_status(first, ANSWER_UNAVAILABLE);
    assert_waiting(second);
    rig_wait(rig, 5000);
    assert_status(second, ANSWER_UNAVAILABLE);
    rig_load(rig, "row");
    assert_value(rig_get(rig, "item:1"), "row");
    rig_stop(rig);
}

TEST(a_load_that_never_returns_does_not_block_its_key)
{
    struct rig *rig = rig_start("", "");
    rig_get(rig, "item:1");
    rig_wait(rig, 3000);
    rig_get(rig, "item:1");
    assert_int_equal(rig->queries, 2);
    rig_stop(rig);
}

TEST(every_waiter_gets_the_failure_and_it_is_not_kept)
{
    struct rig *rig = rig_start("", "");
    struct call *first = rig_get(rig, "item:1"), *second = rig_get(rig, "item:1");
    rig_fail(rig, BATCH_REJECTED);
    assert_status(first, ANSWER_UNAVAILABLE);
    assert_text(second->request.answer.value, "it broke");
    rig_fill(rig, "item:1", "row");
    rig_stop(rig);
}

TEST(a_failing_origin_gives_a_stale_value_then_the_fallback)
{
    struct rig *rig = rig_start("", "ttl: 10s, jitter: 0%, stale_if_error: 5s, fallback: spare");
    rig_fill(rig, "item:1", "row");
    rig_fill(rig, "item:2", "row");
    rig_delete(rig, "item:2");
    rig_wait(rig, 14999);

    struct call *kept = rig_submit(rig, REQUEST_READ, "item:1"), *deleted = rig_get(rig, "item:2");
    rig_fail(rig, BATCH_UNREACHABLE);
    assert_value(kept, "row");
    assert_true(kept->request.answer.stale);
    assert_value(deleted, "spare");
    assert_int_equal(deleted->request.answer.source, SOURCE_FALLBACK);

    rig_wait(rig, 1);
    struct call *too_old = rig_get(rig, "item:1");
    rig_fail(rig, BATCH_UNREACHABLE);
    assert_value(too_old, "spare");
    rig_stop(rig);
}

TEST(a_strict_read_takes_only_a_load_sent_after_it_came)
{
    struct rig *rig = rig_start("", "consistency: strict");
    struct call *first = rig_get(rig, "item:1");
    struct call *second = rig_get(rig, "item:1"), *third = rig_get(rig, "item:1");
    rig_load(rig, "one");
    assert_value(first, "one");
    assert_waiting(second);
    rig_load(rig, "two");
    assert_value(second, "two");
    assert_value(third, "two");
    assert_waiting(rig_get(rig, "item:1"));
    rig_stop(rig);
}

TEST(bad_keys_never_reach_the_origin)
{
    struct rig *rig = rig_start("", "params: {id: int}");
    assert_status(rig_get(rig, "item:007"), ANSWER_INVALID_KEY);
    assert_status(rig_submit(rig, REQUEST_INVALIDATE, "item:7abc"), ANSWER_INVALID_KEY);
    assert_status(rig_get(rig, "thing:7"), ANSWER_NO_CACHE);
    assert_int_equal(rig->queries, 0);
    rig_stop(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_readers_of_one_key_cost_one_query),
        cmocka_unit_test(an_overtaken_load_serves_only_those_who_were_waiting),
        cmocka_unit_test(each_spelling_is_kept_and_none_outlives_an_invalidation),
        cmocka_unit_test(a_row_whose_invalidation_would_miss_it_is_not_kept),
        cmocka_unit_test(a_clear_leaves_other_caches_alone),
        cmocka_unit_test(ttl_counts_from_the_start_of_the_load),
        cmocka_unit_test(no_reader_joins_a_load_older_than_ttl),
        cmocka_unit_test(jitter_only_shortens_lives_and_spreads_them),
        cmocka_unit_test(absence_is_remembered_until_its_own_ttl_or_a_delete),
        cmocka_unit_test(an_absent_ttl_of_zero_remembers_nothing),
        cmocka_unit_test(readers_past_refresh_are_answered_at_once_and_start_one_reload),
        cmocka_unit_test(a_refresh_that_fails_is_tried_again_and_one_that_is_overtaken_is_not_kept),
        cmocka_unit_test(a_refresh_that_finds_no_row_removes_the_value),
        cmocka_unit_test(what_is_loaded_in_a_double_delete_window_ends_with_it),
        cmocka_unit_test(the_end_of_the_window_overtakes_a_load_begun_in_it),
        cmocka_unit_test(each_reader_has_its_own_deadline_and_the_load_goes_on),
        cmocka_unit_test(a_load_that_never_returns_does_not_block_its_key),
        cmocka_unit_test(every_waiter_gets_the_failure_and_it_is_not_kept),
        cmocka_unit_test(a_failing_origin_gives_a_stale_value_then_the_fallback),
        cmocka_unit_test(a_strict_read_takes_only_a_load_sent_after_it_came),
        cmocka_unit_test(bad_keys_never_reach_the_origin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
