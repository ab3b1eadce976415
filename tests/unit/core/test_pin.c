#include "unit/core/rig.h"

TEST(a_pinned_key_is_loaded_at_start_on_its_timer_and_when_invalidated)
{
    struct rig *rig = rig_start("double_delete: 0s", "pin: 'item:1', ttl: never, refresh: 1m");
    rig_wait(rig, 1);
    rig_load(rig, "first");
    rig_wait(rig, 59000);
    assert_int_equal(rig->queries, 1);
    rig_wait(rig, 1000);
    assert_value(rig_get(rig, "item:1"), "first");
    rig_load(rig, "second");

    for (enum request_kind kind = REQUEST_INVALIDATE; kind <= REQUEST_CLEAR; kind++) {
        rig_submit(rig, kind, kind == REQUEST_CLEAR ? "item" : "item:1");
        rig_wait(rig, 50);
        rig_load(rig, "changed");
        assert_value(rig_get(rig, "item:1"), "changed");
    }
    assert_int_equal(rig->queries, 4);
    rig_stop(rig);
}

TEST(a_pinned_key_is_tried_until_its_origin_answers)
{
    struct rig *rig = rig_start("", "pin: ['item:1']");
    for (int ms = 0; ms < 5000; ms++, rig_wait(rig, 1)) {
        if (rig_running(rig) > 0)
            rig_fail(rig, BATCH_UNREACHABLE);
    }
    assert_in_range(rig->queries, 3, 10);
    rig_wait(rig, 2000);
    rig_load(rig, "row");
    assert_value(rig_get(rig, "item:1"), "row");
    rig_stop(rig);
}

TEST(a_hot_key_is_pinned_until_it_cools)
{
    struct rig *rig = rig_start("double_delete: 0s", "pin: hot");
    rig_fill(rig, "item:hot", "row");
    rig_fill(rig, "item:cold", "row");
    for (int i = 0; i < 500; i++)
        assert_value(rig_get(rig, "item:hot"), "row");

    rig_delete(rig, "item:cold");
    rig_delete(rig, "item:hot");
    rig_wait(rig, 20);
    assert_int_equal(rig_oldest(rig)->count, 1);
    rig_load(rig, "new");
    assert_value(rig_get(rig, "item:hot"), "new");

    rig_wait(rig, 70000);
    rig_delete(rig, "item:hot");
    rig_wait(rig, 1000);
    assert_int_equal(rig_running(rig), 0);
    rig_stop(rig);
}

TEST(warming_waits_behind_readers_until_one_wants_its_key)
{
    struct rig *rig = rig_start("connections: 4", "fallback: spare");
    struct call *first = rig_submit(rig, REQUEST_WARM, "item:1");
    rig_run(rig);
    struct call *second = rig_submit(rig, REQUEST_WARM, "item:2");
    rig_wait(rig, 100);
    assert_int_equal(rig_running(rig), 1);
    rig_get(rig, "item:2");
    assert_int_equal(rig_running(rig), 2);

    rig_fail(rig, BATCH_UNREACHABLE);
    rig_load(rig, "row");
    assert_status(first, ANSWER_UNAVAILABLE);
    assert_value(second, "row");
    rig_stop(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pinned_key_is_loaded_at_start_on_its_timer_and_when_invalidated),
        cmocka_unit_test(a_pinned_key_is_tried_until_its_origin_answers),
        cmocka_unit_test(a_hot_key_is_pinned_until_it_cools),
        cmocka_unit_test(warming_waits_behind_readers_until_one_wants_its_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
