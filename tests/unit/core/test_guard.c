#include "unit/core/rig.h"

/* Offers new keys for some seconds, with an origin that answers at once. */
static void check_rate(const char *origin_options, const char *cache_options, size_t limit,
                       bool counts_keys)
{
    enum {
        DURATION_MS = 5000
    };
    struct rig *rig = rig_start(origin_options, cache_options);
    size_t sent[DURATION_MS] = {0}, in_window = 0, total = 0;
    for (int ms = 0; ms < DURATION_MS; ms++) {
        for (int i = 0; i < 3; i++) {
            for (rig_get_number(rig, 3 * ms + i); rig_running(rig) > 0; rig_load(rig, "row"))
                sent[ms] += counts_keys ? rig_oldest(rig)->count : 1;
        }
        in_window += sent[ms] - (ms >= 1000 ? sent[ms - 1000] : 0);
        total += sent[ms];
        assert_in_range(in_window, 0, limit);
        rig_wait(rig, 1);
    }
    assert_in_range(total, limit * 5 * 9 / 10, limit * 5);
    LIST_EACH(call, &rig->calls, struct call, link) {
        if (call->answers && call->request.answer.status != ANSWER_OK)
            assert_status(call, ANSWER_OVERLOADED);
    }
    rig_stop(rig);
}

TEST(no_second_exceeds_a_rate_and_little_of_it_goes_unused)
{
    check_rate("rate: 5/s", "", 5, false);
    check_rate("rate: 500/s", "", 500, false);
    check_rate("fleet_rate: 50/s", "", 50, false);
    check_rate("", "rate: 20/s", 20, true);
    check_rate("", "rate: 1000/s", 1000, true);
}

TEST(a_read_that_cannot_be_served_in_time_is_refused_at_once)
{
    struct rig *rig = rig_start("", "rate: 10/s");
    struct call *calls[40];
    for (int i = 0; i < 40; i++)
        calls[i] = rig_submit_number(rig, "item", i);
    rig_run(rig);
    assert_status(calls[39], ANSWER_OVERLOADED);
    for (int ms = 0; ms < 2000; ms++, rig_wait(rig, 1)) {
        if (rig_running(rig) > 0)
            rig_load(rig, "row");
    }
    for (int i = 0; i < 40; i++)
        assert_status(calls[i], i < 19 ? ANSWER_OK : ANSWER_OVERLOADED);
    rig_stop(rig);
}

/* Reads a key each millisecond, from `keys` in turn; each query ends as `status`. */
static void read_for(struct rig *rig, int duration_ms, int keys, enum batch_status status)
{
    for (int ms = 0; ms < duration_ms; ms++, rig_wait(rig, 1)) {
        for (rig_get_number(rig, ms % keys); rig_running(rig) > 0;)
            rig_fail(rig, status);
    }
}

static bool is_served(struct rig *rig, const char *key)
{
    struct call *call = rig_get(rig, key);
    if (!call->answers)
        rig_load(rig, "row");
    return call->request.answer.status == ANSWER_OK;
}

TEST(a_failing_origin_gets_few_queries_and_service_returns_with_it)
{
    static const int key_counts[] = {1, 5, 1000};
    for (enum batch_status status = BATCH_REJECTED; status <= BATCH_UNREACHABLE; status++) {
        for (size_t i = 0; i < COUNT_OF(key_counts); i++) {
            struct rig *rig = rig_start("", "");
            read_for(rig, 5000, key_counts[i], status);
            assert_in_range(rig->queries, 10, 75);
            rig_wait(rig, 2000);
            assert_true(is_served(rig, "item:0"));
            assert_true(is_served(rig, "item:1"));
            rig_stop(rig);
        }
    }
}

TEST(an_open_breaker_answers_at_once_with_the_cause_or_a_stale_value)
{
    struct rig *rig = rig_start("", "ttl: 1s, stale_if_error: 1h");
    rig_fill(rig, "item:kept", "row");
    rig_wait(rig, 1000);
    read_for(rig, 20, 1000, BATCH_UNREACHABLE);
    assert_value(rig_get(rig, "item:kept"), "row");
    assert_text(rig_get(rig, "other:1")->request.answer.value,
                "the breaker of origin db is open: it broke");
    rig_stop(rig);
}

TEST(one_row_that_always_fails_does_not_open_the_breaker)
{
    for (enum batch_status status = BATCH_REJECTED; status <= BATCH_TIMED_OUT; status++) {
        struct rig *rig = rig_start("breaker: {min_queries: 2}", "");
        read_for(rig, 20000, 1, status);
        assert_true(is_served(rig, "item:1"));
        rig_delete(rig, "item:0");
        assert_true(is_served(rig, "item:0"));
        rig_stop(rig);
    }
}

TEST(a_broken_table_spares_the_other_caches)
{
    struct rig *rig = rig_start("", "");
    read_for(rig, 100, 1000, BATCH_REJECTED);
    assert_false(is_served(rig, "item:5000"));
    assert_true(is_served(rig, "other:1"));
    rig_stop(rig);
}

TEST(slow_queries_open_the_breaker_unless_it_is_off)
{
    for (int is_off = 0; is_off <= 1; is_off++) {
        struct rig *rig = rig_start(is_off ? "breaker: off" : "", "");
        for (int i = 0; i < 10; i++) {
            rig_get_number(rig, i);
            rig_wait(rig, 950);
            rig_load(rig, "row");
        }
        assert_int_equal(is_served(rig, "item:10"), is_off);
        rig_stop(rig);
    }
}

TEST(an_origin_that_asks_for_a_rest_gets_it)
{
    struct rig *rig = rig_start("breaker: off", "");
    rig_get(rig, "item:1");
    rig_oldest(rig)->retry_after_ms = 3000;
    rig_fail(rig, BATCH_UNREACHABLE);
    rig_wait(rig, 2999);
    assert_false(is_served(rig, "item:2"));
    rig_wait(rig, 1);
    assert_true(is_served(rig, "item:2"));
    rig_stop(rig);
}

/* Keeps the queue full for some rounds of queries. Returns how many ran in the last. */
static size_t saturate(struct rig *rig, int rounds, int64_t latency_ms)
{
    static int next;
    size_t running = 0;
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < 300 * (int)MAX(running, 1); i++)
            rig_submit_number(rig, "item", next++);
        rig_run(rig);
        rig_wait(rig, latency_ms);
        running = rig_running(rig);
        for (size_t i = 0; i < running; i++)
            rig_load(rig, "row");
    }
    return running;
}

TEST(concurrency_falls_while_the_origin_slows_and_rises_again)
{
    struct rig *rig = rig_start("connections: 8", "deadline: 1m");
    assert_int_equal(saturate(rig, 8, 5), 8);
    assert_in_range(saturate(rig, 7, 200), 2, 3);
    assert_int_equal(saturate(rig, 10, 5), 8);
    rig_stop(rig);
}

TEST(after_a_breaker_closes_load_returns_gradually)
{
    struct rig *rig = rig_start("connections: 8", "deadline: 1m");
    read_for(rig, 20, 1000, BATCH_UNREACHABLE);
    rig_wait(rig, 1000);
    assert_true(is_served(rig, "item:probe"));
    assert_int_equal(saturate(rig, 1, 5), 1);
    assert_int_equal(saturate(rig, 12, 5), 8);
    rig_stop(rig);
}

TEST(a_replica_may_answer_only_outside_every_window)
{
    struct rig *rig = rig_start("", "");
    static const struct {
        int64_t wait_ms;
        const char *key;
        bool may_lag;
    } loads[] = {
        {0, "item:1", false}, {1000, "item:2", true}, {0, "item:0", false}, {1000, "item:0", true}};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        rig_wait(rig, loads[i].wait_ms);
        if (i == 1)
            rig_delete(rig, "item:0");
        rig_get(rig, loads[i].key);
        assert_int_equal(rig_oldest(rig)->may_lag, loads[i].may_lag);
        rig_load(rig, "row");
    }
    rig_stop(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_second_exceeds_a_rate_and_little_of_it_goes_unused),
        cmocka_unit_test(a_read_that_cannot_be_served_in_time_is_refused_at_once),
        cmocka_unit_test(a_failing_origin_gets_few_queries_and_service_returns_with_it),
        cmocka_unit_test(an_open_breaker_answers_at_once_with_the_cause_or_a_stale_value),
        cmocka_unit_test(one_row_that_always_fails_does_not_open_the_breaker),
        cmocka_unit_test(a_broken_table_spares_the_other_caches),
        cmocka_unit_test(slow_queries_open_the_breaker_unless_it_is_off),
        cmocka_unit_test(an_origin_that_asks_for_a_rest_gets_it),
        cmocka_unit_test(concurrency_falls_while_the_origin_slows_and_rises_again),
        cmocka_unit_test(after_a_breaker_closes_load_returns_gradually),
        cmocka_unit_test(a_replica_may_answer_only_outside_every_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
