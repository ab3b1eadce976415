/* Which entries stay: ranks, standing, groups and expiry. */
#include "unit/store/fixture.h"

static int open_fixture(void **state)
{
    struct fixture *fixture = *state = malloc(sizeof *fixture);
    assert_non_null(fixture);
    open_store(fixture, (struct store_options){.budget_bytes = 8 * MB, .seed = 7});
    return 0;
}

static int close_fixture(void **state)
{
    store_destroy(((struct fixture *)*state)->store);
    free(*state);
    return 0;
}

static void put_range(struct fixture *fixture, int64_t first, int64_t end, struct put item)
{
    for (int64_t id = first; id < end; id++)
        assert_true(put(fixture, id, item));
}

/* Keys that are each read again soon, and so push out all that the policy may evict. */
static void flood(struct fixture *fixture)
{
    for (int64_t id = 1000000; id < 1030000; id++) {
        read_through(fixture, id, 1000);
        read_through(fixture, id, 1000);
    }
}

TEST(the_shortest_and_the_longest_key_are_kept)
{
    struct fixture *fixture = *state;
    static const char key[STORE_MAX_KEY + 1];
    static const size_t sizes[] = {0, 1, STORE_MAX_KEY, STORE_MAX_KEY + 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct store_item item = {.key = {key, sizes[i]}, .stamp = &(struct stamp){.version = 1}};
        item.hash = store_hash(fixture->store, item.key);
        bool fits = sizes[i] <= STORE_MAX_KEY;
        assert_int_equal(store_put(fixture->store, &item, 0), fits);
        assert_int_equal(store_find(fixture->store, item.key, item.hash) != NULL, fits);
    }
}

TEST(pinned_entries_outlast_a_flood_but_only_up_to_half_of_the_budget)
{
    struct fixture *fixture = *state;
    put_range(fixture, 0, 6000, (struct put){.size = 1000, .rank = STORE_PINNED});
    flood(fixture);
    assert_int_equal(count_present(fixture, 0, 3900), 3900);
    assert_int_equal(count_present(fixture, 4200, 6000), 0);
}

TEST(a_flood_of_minor_entries_pushes_out_only_its_own_kind)
{
    struct fixture *fixture = *state;
    put_range(fixture, 0, 6000, (struct put){.size = 1000});
    put_range(fixture, 6000, 200000, (struct put){.rank = STORE_MINOR});
    assert_int_equal(count_present(fixture, 0, 6000), 6000);
    assert_int_equal(count_present(fixture, 195000, 200000), 5000);
}

TEST(entries_in_use_outlast_a_scan_even_as_they_are_replaced)
{
    struct fixture *fixture = *state;
    for (int64_t round = 1; round <= 5; round++) {
        for (int64_t id = 0; id < 4000; id++)
            assert_int_equal(read_through(fixture, id, 1000), round > 1);
        for (int64_t id = 0; id < 4000; id++)
            read_through(fixture, id, 1000);
        put_range(fixture, 0, 500, (struct put){.size = 1000});
        put_range(fixture, round * 20000, (round + 1) * 20000, (struct put){.size = 1000});
    }
}

TEST(a_huge_group_goes_whole_and_alone)
{
    struct fixture *fixture = *state;
    for (int64_t id = 0; id < 60000; id++)
        assert_true(put(fixture, id, (struct put){.group = id % 3 ? 1 : (uint64_t)id}));
    for (int64_t id = 1; id < 60000; id += 3)
        remove_key(fixture, id);
    settle(fixture);
    assert_true(put(fixture, 2, (struct put){.group = 2}));
    store_remove_group(fixture->store, 1);
    assert_int_equal(store_usage(fixture->store).entries, 20001);
    for (int64_t id = 0; id < 60000; id++)
        assert_int_equal(find(fixture, id) != NULL, id % 3 == 0 || id == 2);
}

TEST(expiry_reads_only_the_entries_near_those_that_are_due)
{
    struct fixture *fixture = *state;
    put_range(fixture, 0, 20000, (struct put){.size = 100});
    put_range(fixture, 20000, 21000, (struct put){.size = 100, .life_ms = 5000});
    put_range(fixture, 21000, 40000, (struct put){.size = 100, .life_ms = 60000});
    fixture->stamps_read = 0;
    assert_int_equal(store_maintain(fixture->store, 5000), 5001);
    assert_int_equal(fixture->stamps_read, 0);

    fixture->now_ms = 5001;
    settle(fixture);
    assert_int_equal(store_usage(fixture->store).expirations, 1000);
    assert_int_equal(count_present(fixture, 0, 40000), 39000);
    assert_in_range(fixture->stamps_read, 1000, 3000);
    assert_int_equal(store_maintain(fixture->store, fixture->now_ms), 60001);
}

TEST(scattered_lives_cost_a_few_reads_an_entry)
{
    struct fixture *fixture = *state;
    struct random random = {1};
    for (int64_t id = 0; id < 20000; id++)
        assert_true(put(fixture, id, (struct put){.life_ms = 54000 + random_below(&random, 6000)}));
    for (int64_t next_ms; (next_ms = store_maintain(fixture->store, fixture->now_ms)) < TIME_NEVER;)
        fixture->now_ms = next_ms;
    assert_int_equal(store_usage(fixture->store).entries, 0);
    assert_in_range(fixture->now_ms, 60000, 77000);
    assert_in_range(fixture->stamps_read, 0, 10 * 20000);
}

TEST(expired_entries_make_room_before_live_ones)
{
    struct fixture *fixture = *state;
    put_range(fixture, 0, 3000, (struct put){.size = 1000});
    put_range(fixture, 3000, 6000, (struct put){.size = 1000, .life_ms = 10});
    fixture->now_ms += 10;
    put_range(fixture, 6000, 9000, (struct put){.size = 1000});
    assert_int_equal(store_usage(fixture->store).evictions, 0);
}

TEST(cleared_entries_go_in_small_steps_and_their_memory_with_them)
{
    struct fixture *fixture = *state;
    flood(fixture);
    fixture->cleared_version = fixture->version;
    fixture->stamps_read = 0;
    store_reconsider(fixture->store);
    assert_int_equal(store_maintain(fixture->store, fixture->now_ms), fixture->now_ms + 1);
    assert_in_range(fixture->stamps_read, 1, 500);
    put_range(fixture, 0, 1, (struct put){.size = 1000});
    settle(fixture);
    assert_int_equal(store_usage(fixture->store).entries, 1);
    assert_in_range(store_usage(fixture->store).bytes, 0, 256 * KB);
    assert_int_equal(store_maintain(fixture->store, fixture->now_ms), TIME_NEVER);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, open_fixture, close_fixture)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STORE(the_shortest_and_the_longest_key_are_kept),
        WITH_STORE(pinned_entries_outlast_a_flood_but_only_up_to_half_of_the_budget),
        WITH_STORE(a_flood_of_minor_entries_pushes_out_only_its_own_kind),
        WITH_STORE(entries_in_use_outlast_a_scan_even_as_they_are_replaced),
        WITH_STORE(a_huge_group_goes_whole_and_alone),
        WITH_STORE(expiry_reads_only_the_entries_near_those_that_are_due),
        WITH_STORE(scattered_lives_cost_a_few_reads_an_entry),
        WITH_STORE(expired_entries_make_room_before_live_ones),
        WITH_STORE(cleared_entries_go_in_small_steps_and_their_memory_with_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
