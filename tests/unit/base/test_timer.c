#include "base/macro.h"
#include "base/random.h"
#include "base/timer.h"
#include "unit/test.h"

struct alarm {
    struct timer timer;
    int64_t due_ms; /* the model's */
    int64_t *last_fired_ms;
};

static void ring(struct timer *timer)
{
    struct alarm *alarm = CONTAINER_OF(timer, struct alarm, timer);
    assert_true(alarm->due_ms >= *alarm->last_fired_ms && alarm->due_ms != TIME_NEVER);
    *alarm->last_fired_ms = alarm->due_ms;
    alarm->due_ms = TIME_NEVER;
}

TEST(timers_fire_in_order_however_they_are_moved)
{
    struct random random = {1};
    struct timers timers = {0};
    struct alarm alarms[100];
    int64_t last_fired_ms = 0;
    for (size_t i = 0; i < COUNT_OF(alarms); i++)
        alarms[i] = (struct alarm){{.fire = ring}, TIME_NEVER, &last_fired_ms};

    for (int64_t now_ms = 0; now_ms < 20000; now_ms++) {
        struct alarm *alarm = &alarms[random_below(&random, COUNT_OF(alarms))];
        int64_t due_ms = now_ms % 5 ? now_ms + random_below(&random, 200) : TIME_NEVER;
        (now_ms % 2 ? timer_set : timer_advance)(&timers, &alarm->timer, due_ms);
        alarm->due_ms = now_ms % 2 ? due_ms : MIN(due_ms, alarm->due_ms);
        timers_fire(&timers, now_ms);

        int64_t next_ms = TIME_NEVER;
        for (size_t i = 0; i < COUNT_OF(alarms); i++)
            next_ms = MIN(next_ms, alarms[i].due_ms);
        assert_true(next_ms > now_ms);
        assert_int_equal(timers_next_ms(&timers), next_ms);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_in_order_however_they_are_moved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
