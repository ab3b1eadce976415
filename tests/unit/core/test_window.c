#include "base/random.h"
#include "core/window.h"
#include "unit/test.h"

TEST(a_window_belongs_to_its_key_and_only_grows)
{
    struct windows windows = {0};
    assert_true(windows_init(&windows, 4096));
    windows_open(&windows, random_mix(1), 2000, 1000);
    windows_open(&windows, random_mix(1), 1500, 1000);
    assert_int_equal(windows_end_ms(&windows, random_mix(1), 1200), 2000);
    assert_true(windows_end_ms(&windows, random_mix(2), 1200) <= 1200);
    windows_free(&windows);
}

TEST(a_full_table_lengthens_windows_but_loses_none)
{
    struct windows windows = {0};
    assert_true(windows_init(&windows, 256));
    for (int64_t i = 0; i < 1000; i++)
        windows_open(&windows, random_mix((uint64_t)i), 5000 + i * 7 % 1000, 1000);
    for (int64_t i = 0; i < 1000; i++)
        assert_in_range(windows_end_ms(&windows, random_mix((uint64_t)i), 1000),
                        5000 + i * 7 % 1000, 6000);
    windows_free(&windows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_belongs_to_its_key_and_only_grows),
        cmocka_unit_test(a_full_table_lengthens_windows_but_loses_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
