#include "unit/insight/stage.h"

static uint64_t minute_hits(const struct stage *stage)
{
    return series_minute(history_find(stage->history, METRIC_CACHE, "item")).cache.memory_hits;
}

TEST(a_sample_between_ticks_is_seen_at_once_and_counted_once)
{
    struct stage stage = stage_open();
    stage_run(&stage, 2, 10);
    for (uint64_t i = 1; i <= 500; i++) {
        stage.cache.memory_hits++;
        stage_sample(&stage);
        assert_int_equal(minute_hits(&stage), 20 + i);
    }
    stage_run(&stage, 1, 0);
    assert_int_equal(minute_hits(&stage), 520);
    assert_int_equal(history_second(stage.history, 1)->caches.memory_hits, 500);
    assert_null(history_second(stage.history, 4));
    stage_close(&stage);
}

TEST(detail_lasts_a_minute_and_sums_five)
{
    struct stage stage = stage_open();
    stage_run(&stage, 1000, 1);
    assert_int_equal(minute_hits(&stage), 60);
    assert_int_equal(history_second(stage.history, 300)->end_ms, 701000);
    assert_null(history_second(stage.history, 301));
    stage_close(&stage);
}

TEST(a_cache_that_a_reload_replaces_counts_from_zero_and_one_removed_is_forgotten)
{
    struct stage stage = stage_open();
    stage_run(&stage, 1, 100);
    stage.cache = (struct cache_metrics){0};
    stage_run(&stage, 1, 7);
    assert_int_equal(minute_hits(&stage), 107);
    history_begin_sample(stage.history, 3000);
    history_end_second(stage.history);
    assert_null(history_find(stage.history, METRIC_CACHE, "item"));
    stage_close(&stage);
}

TEST(a_histogram_has_each_value_under_its_bound_and_interpolates)
{
    struct histogram times = {0};
    assert_true(histogram_quantile(&times, 0.5) == 0);
    for (uint64_t value = 1; value <= 1024; value++)
        histogram_add(&times, value);
    assert_int_equal(times.buckets[10], 512);
    assert_true(histogram_quantile(&times, 0.75) == 768);
    assert_int_equal(histogram_bucket(0), 0);
    assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_between_ticks_is_seen_at_once_and_counted_once),
        cmocka_unit_test(detail_lasts_a_minute_and_sums_five),
        cmocka_unit_test(
            a_cache_that_a_reload_replaces_counts_from_zero_and_one_removed_is_forgotten),
        cmocka_unit_test(a_histogram_has_each_value_under_its_bound_and_interpolates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
