/* The library through its one header, with real threads. */
#include "unit/test.h"

#include <pthread.h>
#include <seawall.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Time limits that a loaded machine does not reach. */
#define CONFIG(cache)                                                     \
    "origins: {app: {url: 'loader:', timeout: 60s, double_delete: 0s}}\n" \
    "caches: {item: {key: 'item:{id}', origin: app, deadline: 60s, " cache "}}\n"

enum {
    ROWS = 64
};

struct source {
    sw_instance *instance;
    _Atomic int calls, versions[ROWS];
    _Atomic bool holding; /* the next load says that it has begun, and waits to be let go */
    sem_t begun, let_go;
    _Atomic bool stop;
    _Atomic int invalidated[ROWS], faults;
};

static void load_version(void *context, sw_load *load)
{
    struct source *source = context;
    int row = atoi(sw_load_key(load, NULL) + strlen("item:"));
    char value[16];
    int size = snprintf(value, sizeof value, "%d", source->versions[row % ROWS]);
    source->calls++;
    if (atomic_exchange(&source->holding, false)) {
        sem_post(&source->begun);
        sem_wait(&source->let_go);
    }
    sw_load_found(load, value, (size_t)size);
}

static void load_echoes(void *context, sw_load *const *loads, size_t count)
{
    ((struct source *)context)->calls++;
    for (size_t i = 0; i < count; i++) {
        size_t size;
        const char *key = sw_load_key(loads[i], &size);
        if (strcmp(key, "item:absent") == 0)
            sw_load_absent(loads[i]);
        else if (strcmp(key, "item:broken") == 0)
            sw_load_failed(loads[i], "disk\non fire");
        else if (strcmp(key, "item:forgotten") != 0)
            sw_load_found(loads[i], key, size);
    }
}

static void open_source(struct source *source, sw_options options)
{
    sw_error error;
    *source = (struct source){0};
    sem_init(&source->begun, 0, 0);
    sem_init(&source->let_go, 0, 0);
    options.context = source;
    if (sw_open(&options, &source->instance, &error) != SW_OK)
        fail_msg("%s", error.message);
}

/* The value as a number, or -1. */
static int read_row(struct source *source, int row)
{
    char key[32];
    sw_value value = {0};
    size_t size = (size_t)snprintf(key, sizeof key, "item:%d", row);
    int version = sw_get(source->instance, key, size, &value, NULL) ? -1 : atoi(value.data);
    sw_value_free(&value);
    return version;
}

static void write_row(struct source *source, int row)
{
    char key[32];
    size_t size = (size_t)snprintf(key, sizeof key, "item:%d", row);
    int version = ++source->versions[row];
    assert_int_equal(sw_invalidate(source->instance, key, size, NULL), SW_OK);
    source->invalidated[row] = version;
}

static void *read_first_row(void *context)
{
    struct source *source = context;
    source->faults += read_row(source, 0) != 0;
    return NULL;
}

TEST(a_loader_alone_takes_any_bytes_as_keys_and_values)
{
    struct source source;
    sw_value value = {0};
    open_source(&source, (sw_options){.load_many = load_echoes});
    for (sw_source from = SW_FROM_ORIGIN, pass = 0; pass < 2; from = SW_FROM_MEMORY, pass++) {
        assert_int_equal(sw_get(source.instance, "a\0\xff", 3, &value, NULL), SW_OK);
        assert_int_equal(value.size, 3);
        assert_memory_equal(value.data, "a\0\xff", 4);
        assert_int_equal(value.source, from);
    }
    assert_int_equal(sw_clear(source.instance, "default", NULL), SW_OK);
    assert_int_equal(sw_get(source.instance, "a\0\xff", 3, &value, NULL), SW_OK);
    assert_int_equal(source.calls, 2);
    sw_value_free(&value);
    sw_close(source.instance);
}

TEST(many_threads_that_miss_one_key_cost_one_load)
{
    struct source source;
    pthread_t threads[100];
    open_source(&source, (sw_options){.config_yaml = CONFIG(""), .load = load_version});
    source.holding = true;
    for (size_t i = 0; i < 100; i++)
        pthread_create(&threads[i], NULL, read_first_row, &source);
    sem_wait(&source.begun);
    sem_post(&source.let_go);
    for (size_t i = 0; i < 100; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(source.faults, 0);
    assert_int_equal(source.calls, 1);
    sw_close(source.instance);
}

TEST(a_load_overtaken_by_an_invalidation_is_not_kept)
{
    struct source source;
    pthread_t slow;
    open_source(&source, (sw_options){.config_yaml = CONFIG(""), .load = load_version});
    source.holding = true;
    pthread_create(&slow, NULL, read_first_row, &source);
    sem_wait(&source.begun);
    write_row(&source, 0);
    assert_int_equal(read_row(&source, 0), 1);
    sem_post(&source.let_go);
    pthread_join(slow, NULL);
    assert_int_equal(read_row(&source, 0), 1);
    assert_int_equal(source.calls, 2);
    sw_close(source.instance);
}

static void *check_rows(void *context)
{
    struct source *source = context;
    for (int i = 0; !source->stop; i++) {
        int least = source->invalidated[i % 4];
        source->faults += read_row(source, i % 4) < least;
    }
    return NULL;
}

TEST(no_read_after_an_invalidation_gets_an_older_value)
{
    struct source source;
    pthread_t readers[3];
    open_source(&source, (sw_options){.config_yaml = CONFIG(""), .load = load_version});
    for (size_t i = 0; i < 3; i++)
        pthread_create(&readers[i], NULL, check_rows, &source);
    for (int i = 0; i < 2000; i++) {
        write_row(&source, i % 4);
        assert_int_equal(read_row(&source, i % 4), i / 4 + 1);
    }
    source.stop = true;
    for (size_t i = 0; i < 3; i++)
        pthread_join(readers[i], NULL);
    assert_int_equal(source.faults, 0);
    sw_close(source.instance);
}

TEST(get_many_loads_in_batches_and_keeps_the_order)
{
    enum {
        COUNT = 10000
    };
    struct source source;
    char(*names)[16] = calloc(COUNT, sizeof *names);
    sw_key *keys = calloc(COUNT, sizeof *keys);
    sw_value *values = calloc(COUNT, sizeof *values);
    for (int i = 0; i < COUNT; i++)
        keys[i] = (sw_key){names[i], (size_t)sprintf(names[i], "item:%d", i % 7000)};
    open_source(&source, (sw_options){.config_yaml = CONFIG(""), .load_many = load_echoes});

    assert_int_equal(sw_get_many(source.instance, keys, COUNT, values, NULL), SW_OK);
    assert_in_range(source.calls, 1, 300);
    for (int i = 0; i < COUNT; i++) {
        assert_string_equal(values[i].data, names[i]);
        sw_value_free(&values[i]);
    }
    sw_close(source.instance);
    free(names);
    free(keys);
    free(values);
}

TEST(each_key_has_its_own_status_and_a_failure_is_never_absent)
{
    static const struct {
        const char *key;
        sw_status status;
        const char *cause;
    } cases[] = {
        {"item:absent", SW_ABSENT, ""},
        {"item:broken", SW_UNAVAILABLE, "the loader failed: disk on fire"},
        {"item:forgotten", SW_UNAVAILABLE, "it gave no result"},
        {"item:a-value-that-is-too-long", SW_UNAVAILABLE, "max_value"},
        {"thing:1", SW_INVALID_KEY, "no cache"},
        {"item:fine", SW_OK, ""},
    };
    struct source source;
    sw_key keys[6];
    sw_value values[6] = {0};
    sw_error error = {""};
    open_source(&source,
                (sw_options){.config_yaml = CONFIG("max_value: 20B"), .load_many = load_echoes});
    for (size_t i = 0; i < 6; i++)
        keys[i] = (sw_key){cases[i].key, strlen(cases[i].key)};
    assert_int_equal(sw_get_many(source.instance, keys, 6, values, &error), SW_UNAVAILABLE);
    assert_string_equal(error.message, cases[1].cause);

    for (size_t i = 0; i < 6; i++) {
        assert_int_equal(values[i].status, cases[i].status);
        assert_int_equal(sw_get(source.instance, keys[i].data, keys[i].size, &values[i], &error),
                         cases[i].status);
        assert_non_null(strstr(error.message, cases[i].cause));
        sw_value_free(&values[i]);
    }
    sw_close(source.instance);
}

/* item:N is loaded from item:N-1, and item:0 from itself. */
static void load_from_cache(void *context, sw_load *load)
{
    int row = atoi(sw_load_key(load, NULL) + strlen("item:"));
    char value[16];
    int size = snprintf(value, sizeof value, "%d", read_row(context, row ? row - 1 : 0) + 10);
    sw_load_found(load, value, (size_t)size);
}

TEST(a_loader_may_read_other_keys_but_its_own_is_an_error)
{
    struct source source;
    open_source(&source, (sw_options){.config_yaml = CONFIG(""), .load = load_from_cache});
    assert_int_equal(read_row(&source, 2), -1 + 30);
    sw_close(source.instance);
}

/* item:N is loaded from item:N-100, down to the first hundred. All fail while `stop` is set. */
static void load_from_below(void *context, sw_load *load)
{
    int row = atoi(sw_load_key(load, NULL) + strlen("item:"));
    int found = row < 100 ? row : read_row(context, row - 100);
    char value[16];
    if (found >= 0 && !((struct source *)context)->stop)
        sw_load_found(load, value, (size_t)snprintf(value, sizeof value, "%d", found));
}

/* The deepest keys come first and take every connection. The others are queued behind them. */
TEST(loaders_that_wait_for_other_keys_do_not_starve_them_of_connections)
{
    enum {
        COUNT = 400
    };
    static const char config[] = "origins: {app: {url: 'loader:', timeout: 60s, connections: 2}}\n"
                                 "caches: {item: {key: 'item:{id}', origin: app, deadline: 60s}}";
    struct source source;
    char names[COUNT][16];
    sw_key keys[COUNT];
    sw_value values[COUNT] = {0};
    for (int i = 0; i < COUNT; i++)
        keys[i] = (sw_key){names[i], (size_t)sprintf(names[i], "item:%d", COUNT - 1 - i)};
    open_source(&source, (sw_options){.config_yaml = config, .load = load_from_below});
    assert_int_equal(sw_get_many(source.instance, keys, COUNT, values, NULL), SW_OK);
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(atoi(values[i].data), (COUNT - 1 - i) % 100);
        sw_value_free(&values[i]);
    }
    sw_close(source.instance);
}

TEST(a_probe_that_reads_other_keys_closes_the_breaker)
{
    static const char config[] =
        "origins: {app: {url: 'loader:', timeout: 60s, breaker: {pause: 10ms}}}\n"
        "caches: {item: {key: 'item:{id}', origin: app, deadline: 60s}}";
    struct source source;
    open_source(&source, (sw_options){.config_yaml = config, .load = load_from_below});
    source.stop = true;
    for (int row = 0; row < 50; row++)
        assert_int_equal(read_row(&source, row), -1);
    source.stop = false;
    for (int tries = 0; read_row(&source, 150 + tries % 2) < 0; tries++) {
        assert_true(tries < 10000);
        usleep(1000);
    }
    sw_close(source.instance);
}

static void announce_and_load_from_cache(void *context, sw_load *load)
{
    sem_post(&((struct source *)context)->begun);
    load_from_cache(context, load);
}

/* The pin's load begins inside sw_open. */
TEST(a_loader_may_read_while_its_instance_opens_and_closes)
{
    static const char config[] = "origins: {app: {url: 'loader:', connections: 1}}\n"
                                 "caches: {item: {key: 'item:{id}', origin: app, deadline: 60s,"
                                 " pin: ['item:1']}}";
    for (int i = 0; i < 20; i++) {
        struct source source;
        open_source(&source,
                    (sw_options){.config_yaml = config, .load = announce_and_load_from_cache});
        sem_wait(&source.begun);
        sw_close(source.instance);
    }
}

/* Each load of item:100 reads a key that nobody has read before. */
static void announce_and_load_from_new_key(void *context, sw_load *load)
{
    struct source *source = context;
    if (strcmp(sw_load_key(load, NULL), "item:100") == 0) {
        read_row(source, source->versions[0]++);
        sem_post(&source->begun);
    }
    sw_load_found(load, "1", 1);
}

TEST(a_loader_may_read_other_keys_for_an_audit)
{
    static const char config[] = "audit: 100/s\norigins: {app: {url: 'loader:'}}\n"
                                 "caches: {item: {key: 'item:{id}', origin: app, deadline: 60s}}";
    struct source source;
    open_source(&source,
                (sw_options){.config_yaml = config, .load = announce_and_load_from_new_key});
    for (int loads = 0; loads < 3; loads += sem_trywait(&source.begun) == 0)
        assert_int_equal(read_row(&source, 100), 1);
    sw_close(source.instance);
}

TEST(instances_in_one_process_share_nothing)
{
    struct source one, two;
    open_source(&one, (sw_options){.config_yaml = CONFIG(""), .load = load_version});
    open_source(&two, (sw_options){.config_yaml = CONFIG(""), .load = load_version});
    two.versions[0] = 7;
    assert_int_equal(read_row(&one, 0), 0);
    assert_int_equal(read_row(&two, 0), 7);
    write_row(&one, 0);
    sw_close(one.instance);
    assert_int_equal(read_row(&two, 0), 7);
    assert_int_equal(two.calls, 1);
    sw_close(two.instance);
}

TEST(what_cannot_start_says_why)
{
    static const struct {
        sw_options options;
        const char *cause;
    } cases[] = {
        {{.context = NULL}, "give a configuration"},
        {{.config_file = "/none/seawall.yaml"}, "/none/seawall.yaml"},
        {{.config_yaml = "memroy: 1GB", .load = load_version}, "memory"},
        {{.config_yaml = CONFIG("")}, "loader"},
        {{.load = load_version, .load_many = load_echoes}, "not both"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        sw_instance *instance;
        sw_error error;
        assert_int_equal(sw_open(&cases[i].options, &instance, &error), SW_CANNOT_START);
        assert_null(instance);
        assert_non_null(strstr(error.message, cases[i].cause));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loader_alone_takes_any_bytes_as_keys_and_values),
        cmocka_unit_test(many_threads_that_miss_one_key_cost_one_load),
        cmocka_unit_test(a_load_overtaken_by_an_invalidation_is_not_kept),
        cmocka_unit_test(no_read_after_an_invalidation_gets_an_older_value),
        cmocka_unit_test(get_many_loads_in_batches_and_keeps_the_order),
        cmocka_unit_test(each_key_has_its_own_status_and_a_failure_is_never_absent),
        cmocka_unit_test(a_loader_may_read_other_keys_but_its_own_is_an_error),
        cmocka_unit_test(loaders_that_wait_for_other_keys_do_not_starve_them_of_connections),
        cmocka_unit_test(a_probe_that_reads_other_keys_closes_the_breaker),
        cmocka_unit_test(a_loader_may_read_while_its_instance_opens_and_closes),
        cmocka_unit_test(a_loader_may_read_other_keys_for_an_audit),
        cmocka_unit_test(instances_in_one_process_share_nothing),
        cmocka_unit_test(what_cannot_start_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
