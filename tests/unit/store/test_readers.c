/* Readers against a writer that replaces, moves, evicts, and grows and shrinks the index. */
#include "unit/store/fixture.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    READERS = 2,
    STEADY_KEYS = 300, /* always present */
    ALL_KEYS = 30000,
    ROUNDS = 6,
};

struct race {
    struct fixture fixture;
    _Atomic uint32_t versions[STEADY_KEYS]; /* each is set once its put has returned */
    _Atomic size_t sections, missed, outdated, damaged;
    _Atomic bool over;
};

struct runner {
    struct race *race;
    struct store_reader *reader;
    struct random random;
    pthread_t thread;
};

static void read_one(struct race *race, int64_t id)
{
    uint32_t version = id < STEADY_KEYS ? race->versions[id] : 0;
    uint64_t hash = store_hash(race->fixture.store, KEY(id));
    store_prefetch_slot(race->fixture.store, hash);
    store_prefetch_entry(race->fixture.store, hash);
    const struct store_entry *entry = find(&race->fixture, id);
    if (!entry) {
        race->missed += id < STEADY_KEYS;
        return;
    }
    store_touch(entry);
    if (version_of(entry) < version)
        race->outdated++;
    if (!is_intact(entry, id))
        race->damaged++;
}

static void *read_until_over(void *argument)
{
    struct runner *runner = argument;
    while (!runner->race->over) {
        store_read_begin(runner->reader);
        for (int i = 0; i < 8; i++)
            read_one(runner->race, random_below(&runner->random, i % 2 ? STEADY_KEYS : ALL_KEYS));
        store_read_end(runner->reader);
        runner->race->sections++;
    }
    return NULL;
}

static void put_steady(struct race *race, int64_t id)
{
    assert_true(put(&race->fixture, id, (struct put){.size = 100, .rank = STORE_PINNED}));
    race->versions[id] = race->fixture.version;
}

/* So that a reader which has lost its processor does not make the store refuse a steady key. */
static void await_readers(struct race *race)
{
    for (size_t sections = race->sections; race->sections == sections;)
        sched_yield();
    while (store_maintain(race->fixture.store, 1) == 2)
        sched_yield();
}

static void write_round(struct race *race, struct random *random)
{
    for (int64_t id = STEADY_KEYS; id < ALL_KEYS; id++) {
        size_t size = (size_t)random_below(random, id % 200 ? 200 : 30000);
        put(&race->fixture, id, (struct put){.size = size, .group = (uint64_t)id % 4});
    }
    for (int64_t id = STEADY_KEYS; id < ALL_KEYS; id++)
        remove_key(&race->fixture, id);
    await_readers(race);
    for (int i = 0; i < 5000; i++)
        put_steady(race, random_below(random, STEADY_KEYS));
}

TEST(readers_never_miss_a_present_key_or_see_an_old_or_torn_value)
{
    struct race race = {0};
    open_store(&race.fixture, (struct store_options){.budget_bytes = 4 * MB});
    for (int64_t id = 0; id < STEADY_KEYS; id++)
        put_steady(&race, id);
    struct runner runners[READERS];
    for (size_t i = 0; i < READERS; i++) {
        runners[i] = (struct runner){&race, store_reader_open(race.fixture.store), .random = {i}};
        assert_int_equal(pthread_create(&runners[i].thread, NULL, read_until_over, &runners[i]), 0);
    }
    struct random random = {99};
    for (int round = 0; round < ROUNDS; round++)
        write_round(&race, &random);
    race.over = true;
    for (size_t i = 0; i < READERS; i++)
        pthread_join(runners[i].thread, NULL);
    assert_int_equal(race.missed, 0);
    assert_int_equal(race.outdated, 0);
    assert_int_equal(race.damaged, 0);
    assert_true(store_usage(race.fixture.store).evictions > 0);
    store_destroy(race.fixture.store);
}

TEST(a_stalled_reader_keeps_its_entries_and_the_budget_holds)
{
    struct fixture fixture;
    open_store(&fixture, (struct store_options){.budget_bytes = 2 * MB});
    assert_true(put(&fixture, 0, (struct put){.size = 100}));
    assert_true(put(&fixture, 1, (struct put){.size = 100 * KB}));
    store_reader_close(store_reader_open(fixture.store));
    struct store_reader *reader = store_reader_open(fixture.store);
    store_read_begin(reader);
    const struct store_entry *held[] = {find(&fixture, 0), find(&fixture, 1)};
    remove_key(&fixture, 0);
    remove_key(&fixture, 1);
    size_t refused = 0;
    for (int64_t id = 2; id < 10000; id++)
        refused += !put(&fixture, id, (struct put){.size = id % 10 ? 1000 : 20 * KB});
    assert_true(refused > 0);
    assert_true(is_intact(held[0], 0) && is_intact(held[1], 1));
    assert_true(store_usage(fixture.store).entries > 300);

    store_read_end(reader);
    for (int64_t id = 2; id < 10000; id++)
        assert_true(put(&fixture, id, (struct put){.size = 1000}));
    store_destroy(fixture.store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readers_never_miss_a_present_key_or_see_an_old_or_torn_value),
        cmocka_unit_test(a_stalled_reader_keeps_its_entries_and_the_budget_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
