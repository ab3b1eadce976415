#include "unit/core/rig.h"

/* With item:1 in memory as "old", and the first look at it at the origin. */
static struct rig *start_audit(void)
{
    struct rig *rig = rig_create_with(
        rig_load_config("audit: 1/m\norigins: {db: {url: 'sqlite:/none'}}\n"
                        "caches: {item: {key: 'item:{id}', origin: db, table: item}}"));
    rig_fill(rig, "item:1", "old");
    assert_value(rig_get(rig, "item:1"), "old");
    assert_int_equal(rig_running(rig), 1);
    return rig;
}

TEST(a_value_that_agrees_costs_one_query_at_the_set_rate)
{
    struct rig *rig = start_audit();
    rig_load(rig, "old");
    for (int second = 0; second < 60; second++, rig_wait(rig, 1000))
        assert_value(rig_get(rig, "item:1"), "old");
    assert_int_equal(rig->queries, 2);
    rig_wait(rig, 2000);
    rig_get(rig, "item:1");
    assert_int_equal(rig->queries, 3);
    rig_stop(rig);
}

TEST(a_value_that_differs_twice_is_invalidated)
{
    const char *changes[] = {"new", "", NULL};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct rig *rig = start_audit();
        rig_load(rig, changes[i]);
        rig_wait(rig, 2000);
        assert_value(rig_get(rig, "item:1"), "old");
        rig_load(rig, changes[i]);
        assert_waiting(rig_get(rig, "item:1"));
        rig_stop(rig);
    }
}

TEST(a_write_whose_invalidation_follows_is_no_mismatch)
{
    for (int64_t delay_ms = 0; delay_ms <= 2000; delay_ms += 1000) {
        struct rig *rig = start_audit();
        rig_load(rig, "new");
        rig_wait(rig, delay_ms);
        rig_delete(rig, "item:1");
        if (rig_running(rig) > 0)
            rig_load(rig, "new");
        rig_wait(rig, 5000);
        assert_int_equal(rig_running(rig), 0);
        assert_int_equal(rig_cache_metrics(rig).audit_mismatches, 0);
        rig_stop(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_that_agrees_costs_one_query_at_the_set_rate),
        cmocka_unit_test(a_value_that_differs_twice_is_invalidated),
        cmocka_unit_test(a_write_whose_invalidation_follows_is_no_mismatch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
