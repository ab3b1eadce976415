/*
 * Fails the Nth allocation, for every N, across the library's main paths. The linker sends the
 * project's own calls here; the sanitizer finds a crash or a leak. With a Redis URL as its
 * argument, it tries a node of a fleet instead.
 */
#include "unit/test.h"

#include <seawall.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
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
FAILING(strndup, (const char *text, size_t size), (text, size))

static const char loader_config[] =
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

/* Returns how many calls failed. None may give a wrong answer. Each value is its own key. */
static int use_library(const sw_options *options)
{
    static const sw_key keys[] = {{"item:1", 6}, {"item:none", 9}, {"item:2", 6}};
    sw_instance *instance;
    sw_value values[3] = {0};
    sw_error error = {""};
    if (sw_open(options, &instance, &error)) {
        assert_true(error.message[0]);
        return 1;
    }
    int failures = sw_get(instance, "item:1", 6, &values[0], NULL) != SW_OK;
    assert_int_not_equal(values[0].status, SW_ABSENT);
    for (int pass = 0; pass < 3; pass++) {
        failures += sw_get_many(instance, keys, 3, values, NULL) != SW_OK;
        for (size_t i = 0; i < 3; i++) {
            assert_int_not_equal(values[i].status, i == 1 ? SW_OK : SW_ABSENT);
            assert_int_not_equal(values[i].status, SW_INVALID_KEY);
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

static void fail_each_allocation(const sw_options *options)
{
    int failed_runs = 0;
    for (long nth = 0;; nth++) {
        allocations_left = nth;
        int failures = use_library(options);
        failed_runs += failures > 0;
        if (atomic_exchange(&allocations_left, -1) >= 0) {
            assert_int_equal(failures, 0);
            break;
        }
    }
    assert_true(failed_runs > 20);
}

TEST(any_allocation_may_fail_with_a_loader)
{
    fail_each_allocation(&(sw_options){.config_yaml = loader_config, .load_many = load_echoes});
}

static void fail_each_with_a_file(const char *top, bool has_feed)
{
    char folder[] = "/tmp/seawall-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    sqlite3 *database;
    snprintf(path, sizeof path, "%s/shop.db", folder);
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database,
                                  "CREATE TABLE item (id TEXT PRIMARY KEY, name TEXT);"
                                  "INSERT INTO item VALUES ('1', 'item:1'), ('2', 'item:2')",
                                  NULL, NULL, NULL),
                     SQLITE_OK);
    sqlite3_close(database);

    snprintf(path, sizeof path, "%s/seawall.yaml", folder);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file,
            "%s\nmemory: 16MB\nstate_dir: state\n"
            "origins: {db: {url: 'sqlite:shop.db', feed: %s, timeout: 60s}}\n"
            "caches: {item: {key: 'item:{id}', origin: db, table: item, value: name,\n"
            "                deadline: 60s}}\n",
            top, has_feed ? "true" : "false");
    fclose(file);
    fail_each_allocation(&(sw_options){.config_file = path});
    snprintf(path, sizeof path, "rm -r %s", folder);
    assert_int_equal(system(path), 0);
}

TEST(any_allocation_may_fail_with_a_file_sqlite_and_its_feed)
{
    fail_each_with_a_file("", true);
}

static void any_allocation_may_fail_in_a_fleet(void **url)
{
    char top[256];
    snprintf(top, sizeof top, "redis: %s\nredis_timeout: 10s", (const char *)*url);
    fail_each_with_a_file(top, false); /* each run would wait for the last one's lease */
}

int main(int count, char **arguments)
{
    const struct CMUnitTest alone[] = {
        cmocka_unit_test(any_allocation_may_fail_with_a_loader),
        cmocka_unit_test(any_allocation_may_fail_with_a_file_sqlite_and_its_feed),
    };
    const struct CMUnitTest joined[] = {
        cmocka_unit_test_prestate(any_allocation_may_fail_in_a_fleet, arguments[1]),
    };
    return count > 1 ? cmocka_run_group_tests(joined, NULL, NULL)
                     : cmocka_run_group_tests(alone, NULL, NULL);
}
