#include "unit/test.h"

#include "base/random.h"
#include "insight/sketch.h"

#include <stdio.h>

static bool admit_all(void *context, struct text key)
{
    (void)context, (void)key;
    return true;
}

static void add_numbered(struct sketch *sketch, int64_t number, uint32_t weight)
{
    char key[32];
    snprintf(key, sizeof key, "key:%lld", (long long)number);
    sketch_add(sketch, text_of(key), weight);
}

TEST(a_key_is_forgotten_after_a_minute)
{
    struct sketch *sketch = sketch_create(1, admit_all, NULL);
    struct sketch_item top;
    sketch_add(sketch, TEXT("old"), 1000);
    for (int ms = 0; ms < 60000; ms += SKETCH_SLICE_MS)
        sketch_advance(sketch);
    sketch_add(sketch, TEXT("new"), 5);
    assert_int_equal(sketch_top(sketch, &top, 1), 1);
    assert_int_equal(top.count, 1000);

    sketch_advance(sketch);
    assert_int_equal(sketch_top(sketch, &top, 1), 1);
    assert_true(text_equal(top.key, TEXT("new")));
    assert_int_equal(sketch_total(sketch), 5);
    sketch_destroy(sketch);
}

TEST(a_key_that_turns_hot_in_a_flood_of_others_is_found_and_not_overcounted)
{
    struct sketch *sketch = sketch_create(2, admit_all, NULL);
    struct random random = {3};
    for (int i = 0; i < 400000; i++) {
        add_numbered(sketch, random_below(&random, 1000000), 1);
        if (i >= 300000 && i % 500 == 0)
            sketch_add(sketch, TEXT("late"), 1);
    }
    struct sketch_item top;
    assert_int_equal(sketch_top(sketch, &top, 1), 1);
    assert_true(text_equal(top.key, TEXT("late")));
    assert_in_range(top.count, 140, 200);
    sketch_destroy(sketch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_forgotten_after_a_minute),
        cmocka_unit_test(a_key_that_turns_hot_in_a_flood_of_others_is_found_and_not_overcounted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
