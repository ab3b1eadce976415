#include "unit/insight/stage.h"

#include "base/buffer.h"
#include "insight/diagnosis.h"

/* `expected` is each kind, followed by a space. */
static void assert_kinds(struct stage *stage, const char *expected)
{
    struct findings incidents = {json_array()};
    struct buffer kinds = {0};
    stage_sample(stage);
    diagnose(stage->history, stage->config, &incidents);
    for (size_t i = 0; i < json_array_size(incidents.list); i++)
        buffer_printf(
            &kinds, "%s ",
            json_string_value(json_object_get(json_array_get(incidents.list, i), "kind")));
    assert_string_equal(buffer_string(&kinds), expected);
    buffer_free(&kinds);
    json_decref(incidents.list);
}

static void miss_absent(struct stage *stage, uint64_t keys)
{
    stage->cache.misses += keys;
    stage->cache.absent_loads += keys;
    stage->cache.absent_keys += keys;
}

static void miss_again(struct stage *stage, uint64_t keys)
{
    stage->cache.misses += keys;
    stage->cache.reloads += keys;
    stage->cache.reloaded_keys += keys;
}

static void miss_first(struct stage *stage, uint64_t keys)
{
    stage->cache.misses += keys;
    stage->cache.first_loads += keys;
}

static void pile_up(struct stage *stage, uint64_t readers)
{
    miss_again(stage, 1);
    stage->cache.misses += readers;
    stage->cache.piled_reads += readers;
    stage->cache.piled_keys++;
}

TEST(a_burst_of_any_size_is_named_alone_at_once_and_for_a_minute)
{
    const struct {
        void (*cause)(struct stage *stage, uint64_t size);
        const char *kind;
    } incidents[] = {
        {miss_absent, "penetration "}, {miss_again, "avalanche "}, {pile_up, "breakdown "}};
    for (size_t i = 0; i < COUNT_OF(incidents); i++) {
        for (uint64_t size = 200; size <= 2000000; size *= 10) {
            struct stage stage = stage_open();
            stage_run(&stage, 100, 1000);
            incidents[i].cause(&stage, size);
            assert_kinds(&stage, incidents[i].kind);
            stage_run(&stage, 60, 1000);
            assert_kinds(&stage, incidents[i].kind);
            stage_run(&stage, 1, 1000);
            assert_kinds(&stage, "");
            stage_close(&stage);
        }
    }
}

TEST(a_wave_or_a_flood_shows_under_far_more_hits)
{
    struct stage stage = stage_open();
    stage_run(&stage, 10, 1000000);
    miss_again(&stage, 500);
    miss_absent(&stage, 5000);
    stage_run(&stage, 10, 1000000);
    assert_kinds(&stage, "penetration avalanche ");
    stage_close(&stage);
}

TEST(steady_expiry_writes_and_typing_errors_are_healthy)
{
    struct stage stage = stage_open();
    for (int second = 0; second < 400; second++) {
        miss_again(&stage, 1500);
        miss_absent(&stage, 300);
        miss_first(&stage, 200);
        stage.cache.invalidations += 300;
        stage_run(&stage, 1, 20000);
        assert_kinds(&stage, "");
    }
    stage_close(&stage);
}

TEST(a_wave_shows_on_a_node_that_always_evicts_and_is_written_to)
{
    struct stage stage = stage_open();
    for (int second = 0; second < 100; second++) {
        miss_again(&stage, 1000);
        stage.cache.invalidations += 500;
        stage.node.memory_evictions += 1000;
        stage_run(&stage, 1, 50000);
    }
    assert_kinds(&stage, "");
    miss_again(&stage, 12000);
    stage_run(&stage, 1, 38000);
    assert_kinds(&stage, "avalanche ");
    stage_close(&stage);
}

TEST(unseen_keys_are_an_avalanche_only_for_a_cache_that_was_warm)
{
    struct stage stage = stage_open();
    miss_first(&stage, 50000);
    assert_kinds(&stage, "");
    stage_run(&stage, 200, 10000);
    miss_first(&stage, 50000);
    assert_kinds(&stage, "avalanche ");
    stage_close(&stage);
}

TEST(a_cache_that_never_warms_has_a_low_hit_ratio_once_it_has_had_time)
{
    struct stage stage = stage_open();
    for (int second = 1; second <= 300; second++) {
        miss_first(&stage, 100);
        stage_run(&stage, 1, 100);
        assert_kinds(&stage, second < 300 ? "" : "low_hit_ratio ");
    }
    stage_close(&stage);
}

TEST(leases_are_contended_by_writes_and_not_by_a_cold_fleet)
{
    struct stage stage = stage_open();
    miss_first(&stage, 1000);
    stage.cache.lease_waits = 500;
    stage_run(&stage, 1, 10000);
    assert_kinds(&stage, "");
    stage.cache.refused_fills = 200;
    assert_kinds(&stage, "lease_contention ");
    stage_close(&stage);
}

TEST(fragmentation_counts_only_when_it_wastes_much)
{
    struct stage stage = stage_open();
    stage.redis.redis_memory_used_bytes = 1 << 20;
    stage.redis.redis_memory_resident_bytes = 12 << 20;
    assert_kinds(&stage, "");
    stage.redis.redis_memory_used_bytes = 1000 << 20;
    stage.redis.redis_memory_resident_bytes = 1400 << 20;
    assert_kinds(&stage, "");
    stage.redis.redis_memory_resident_bytes = 1600 << 20;
    assert_kinds(&stage, "fragmentation ");
    stage_close(&stage);
}

TEST(a_redis_that_is_back_stays_an_avalanche_for_a_minute)
{
    struct stage stage = stage_open();
    stage.redis.redis_restarts++;
    stage_run(&stage, 30, 0);
    assert_kinds(&stage, "avalanche ");
    stage_run(&stage, 31, 0);
    assert_kinds(&stage, "");
    stage_close(&stage);
}

TEST(a_rare_failed_query_is_no_incident_and_an_open_breaker_is)
{
    struct stage stage = stage_open();
    stage.origin = (struct origin_metrics){.queries = 1000, .failed_queries = 10};
    assert_kinds(&stage, "");
    stage.origin.breaker_open = 1;
    stage_run(&stage, 100, 0);
    assert_kinds(&stage, "origin_failing ");
    stage_close(&stage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_of_any_size_is_named_alone_at_once_and_for_a_minute),
        cmocka_unit_test(a_wave_or_a_flood_shows_under_far_more_hits),
        cmocka_unit_test(steady_expiry_writes_and_typing_errors_are_healthy),
        cmocka_unit_test(a_wave_shows_on_a_node_that_always_evicts_and_is_written_to),
        cmocka_unit_test(unseen_keys_are_an_avalanche_only_for_a_cache_that_was_warm),
        cmocka_unit_test(a_cache_that_never_warms_has_a_low_hit_ratio_once_it_has_had_time),
        cmocka_unit_test(leases_are_contended_by_writes_and_not_by_a_cold_fleet),
        cmocka_unit_test(fragmentation_counts_only_when_it_wastes_much),
        cmocka_unit_test(a_redis_that_is_back_stays_an_avalanche_for_a_minute),
        cmocka_unit_test(a_rare_failed_query_is_no_incident_and_an_open_breaker_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
