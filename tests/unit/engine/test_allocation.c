/*
 * Fails the Nth allocation, for every N, across the library's main paths. The linker sends the
 * project's own calls here; the sanitizer finds a crash or a leak.
 */
#include "unit/test.h"

#include <seawall.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static _Atomic long allocations_left = -1;

#define FAILING(name, parameters, arguments)                                                 \
    void *__real_##name parameters;                                                          \
    void *__wrap_##name parameters;                                                          \
    void *__wrap_##name parameters                                                           \
    {                                                                                        \
        return atomic_fetch_sub(&allocations_left, 1) == 0 ? NULL : __real_##name arguments; \
    }

FAILING(malloc, (size_t size), (size))
FAILING(calloc, (size_t count, size_t size), (count, size))
FAILING(realloc, (void *old, size_t size), (old, size))
FAILING(aligned_alloc, (size_t alignment, size_t size), (alignment, size))

static const char config[] =
    "origins: {app: {url: 'loader:', timeout: 60s}}\n"
    "caches: {item: {key: 'item:{id}', origin: app, deadline: 60s,\n"
    "                pin: [item:0], params: {id: {pattern: '[a-z0-9]+'}}}}\n";

static void load_echoes(void *context, sw_load *const *loads, size_t count)
{
    (void)context;
    for (size_t i = 0; i < count; i++) {
        size_t size;
        const char *key = sw_load_key(loads[i], &size);
        if (strcmp(key, "item:none") == 0)
            sw_load_absent(loads[i]);
        else
            sw_load_found(loads[i], key, size);
    }
}

/* Returns how many calls failed. None may give a wrong answer. */
static int use_library(void)
{
    static const sw_key keys[] = {{"item:1", 6}, {"item:none", 9}, {"item:2", 6}};
    sw_instance *instance;
    sw_value values[3] = {0};
    sw_error error = {""};
    if (sw_open(&(sw_options){.config_yaml = config, .load_many = load_echoes}, &instance,
                &error)) {
        assert_true(error.message[0]);
        return 1;
    }
    int failures = 0;
    for (int pass = 0; pass < 3; pass++) {
        failures += sw_get_many(instance, keys, 3, values, NULL) != SW_OK;
        for (size_t i = 0; i < 3; i++) {
            assert_int_not_equal(values[i].status, i == 1 ? SW_OK : SW_ABSENT);
            if (values[i].status == SW_OK)
                assert_string_equal(values[i].data, keys[i].data);
        }
        failures += (pass ? sw_clear(instance, "item", NULL)
                          : sw_invalidate(instance, "item:1", 6, NULL)) != SW_OK;
    }
    for (size_t i = 0; i < 3; i++)
        sw_value_free(&values[i]);
    sw_close(instance);
    return failures;
}

TEST(any_allocation_may_fail)
{
    int failed_runs = 0;
    for (long nth = 0;; nth++) {
        allocations_left = nth;
        int failures = use_library();
        failed_runs += failures > 0;
        if (atomic_exchange(&allocations_left, -1) >= 0) {
            assert_int_equal(failures, 0);
            break;
        }
    }
    assert_true(failed_runs > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
