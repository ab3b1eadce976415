#include "unit/insight/stage.h"

#include "base/buffer.h"
#include "insight/alerts.h"

struct watch {
    struct stage stage;
    struct alerts alerts;
    struct buffer told; /* +name or -name, and a space */
};

static void note(void *context, const struct alert *alert)
{
    buffer_printf(context, "%c%s ", alert->is_firing ? '+' : '-', alert->name);
}

static void run(struct watch *watch, int seconds, uint64_t hits, uint64_t misses)
{
    for (int i = 0; i < seconds; i++) {
        watch->stage.cache.misses += misses;
        stage_run(&watch->stage, 1, hits);
        alerts_review(&watch->alerts, watch->stage.history, &watch->stage.config->alerts);
    }
}

static void open_watch(struct watch *watch)
{
    *watch = (struct watch){.stage = stage_open()};
    alerts_init(&watch->alerts, note, &watch->told);
}

static void close_watch(struct watch *watch, const char *expected)
{
    assert_string_equal(buffer_string(&watch->told), expected);
    buffer_free(&watch->told);
    alerts_free(&watch->alerts);
    stage_close(&watch->stage);
}

TEST(a_cold_start_and_an_idle_cache_raise_nothing)
{
    struct watch watch;
    open_watch(&watch);
    run(&watch, 5, 0, 100);
    run(&watch, 100, 100, 1);
    run(&watch, 60, 0, 0);
    run(&watch, 100, 0, 1);
    close_watch(&watch, "");
}

TEST(rows_loaded_again_count_even_just_after_the_start)
{
    struct watch watch;
    open_watch(&watch);
    watch.stage.cache.reloads = 50;
    run(&watch, 1, 100, 100);
    close_watch(&watch, "+hit_ratio ");
}

TEST(a_figure_that_hovers_at_its_threshold_is_told_once)
{
    struct watch watch;
    open_watch(&watch);
    for (int round = 0; round < 10; round++) {
        run(&watch, 100, 795, 205);
        run(&watch, 100, 805, 195);
    }
    assert_string_equal(buffer_string(&watch.told), "+hit_ratio ");
    run(&watch, 100, 900, 100);
    close_watch(&watch, "+hit_ratio -hit_ratio ");
}

TEST(a_server_that_comes_and_goes_is_told_once)
{
    struct watch watch;
    open_watch(&watch);
    for (int round = 0; round < 10; round++) {
        watch.stage.redis.redis_up = round % 2 == 1;
        run(&watch, 20, 0, 0);
    }
    run(&watch, 20, 0, 0);
    close_watch(&watch, "+redis_down -redis_down ");
}

TEST(each_threshold_has_its_alert)
{
    struct watch watch;
    open_watch(&watch);
    struct stage *stage = &watch.stage;
    for (int i = 0; i < 20; i++)
        histogram_add(&stage->cache.origin_read_us, 600000);
    stage->cache.audit_mismatches = 1;
    stage->origin = (struct origin_metrics){.queries = 61000, .breaker_open = 1};
    histogram_add(&stage->redis.redis_ping_us, 70000);
    stage->redis.redis_memory_used_bytes = 810 << 20;
    stage->redis.redis_memory_limit_bytes = 1000 << 20;
    stage->redis.redis_memory_resident_bytes = 1300 << 20;
    stage->redis.redis_output_bytes = UINT64_C(6100) << 20;
    run(&watch, 2, 0, 0);
    close_watch(&watch, "+latency +audit_mismatch +origin_rate +breaker_open +redis_memory "
                        "+redis_latency +bandwidth +fragmentation ");
}

TEST(an_alert_that_a_reload_turns_off_ends)
{
    struct watch watch;
    open_watch(&watch);
    watch.stage.origin.breaker_open = 1;
    run(&watch, 1, 0, 0);
    watch.stage.config->alerts.outage = false;
    run(&watch, 100, 0, 0);
    close_watch(&watch, "+breaker_open -breaker_open ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cold_start_and_an_idle_cache_raise_nothing),
        cmocka_unit_test(rows_loaded_again_count_even_just_after_the_start),
        cmocka_unit_test(a_figure_that_hovers_at_its_threshold_is_told_once),
        cmocka_unit_test(a_server_that_comes_and_goes_is_told_once),
        cmocka_unit_test(each_threshold_has_its_alert),
        cmocka_unit_test(an_alert_that_a_reload_turns_off_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
