/* What the store takes from the machine, and what it gives back. */
#include "unit/store/fixture.h"

#include <unistd.h>

/* A sanitizer's own memory hides the store's. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
static const bool RESIDENCE_IS_VISIBLE = false;
#else
static const bool RESIDENCE_IS_VISIBLE = true;
#endif

static size_t resident_bytes(void)
{
    size_t resident, of_files;
    FILE *file = fopen("/proc/self/statm", "r");
    assert_non_null(file);
    assert_int_equal(fscanf(file, "%*u %zu %zu", &resident, &of_files), 2);
    fclose(file);
    return (resident - of_files) * (size_t)sysconf(_SC_PAGESIZE);
}

static void assert_resident_as_counted(const struct fixture *fixture, size_t before)
{
    if (RESIDENCE_IS_VISIBLE)
        assert_in_range(resident_bytes(), 0, before + store_usage(fixture->store).bytes + 2 * MB);
}

TEST(the_budget_is_kept_and_used_while_sizes_shift)
{
    static const size_t sizes[] = {0, 3000, 100, 300 * KB, 10, 9000, 40 * KB, 200};
    struct fixture fixture;
    size_t before = resident_bytes();
    open_store(&fixture, (struct store_options){.budget_bytes = 16 * MB});
    int64_t id = 0;
    for (size_t phase = 0; phase < COUNT_OF(sizes); phase++) {
        size_t weight = sizes[phase] + 70;
        int64_t first = id;
        for (size_t written = 0; written < 2 * fixture.budget; written += weight, id++) {
            read_through(&fixture, id, sizes[phase]);
            read_through(&fixture, id, sizes[phase]);
        }
        assert_resident_as_counted(&fixture, before);
        assert_true(count_present(&fixture, first, id) * weight > fixture.budget / 4 * 3);
    }
    store_destroy(fixture.store);
}

TEST(an_entry_costs_at_most_56_bytes_beyond_its_key_and_value)
{
    enum {
        ENTRIES = 250000 /* the index is as full as with a million */
    };
    struct fixture fixture;
    size_t before = resident_bytes(), payload = 0;
    open_store(&fixture, (struct store_options){.budget_bytes = 64 * MB});
    for (int64_t id = 0; id < ENTRIES; id++) {
        read_through(&fixture, id, 100);
        payload += KEY(id).size + 100;
    }
    assert_int_equal(store_usage(fixture.store).entries, ENTRIES);
    assert_in_range(store_usage(fixture.store).bytes, payload, payload + 56 * ENTRIES);
    assert_resident_as_counted(&fixture, before);
    store_destroy(fixture.store);
}

TEST(memory_follows_what_is_live_however_large_the_budget)
{
    struct fixture fixture;
    size_t before = resident_bytes();
    open_store(&fixture, (struct store_options){.budget_bytes = 65536 * MB});
    assert_in_range(store_usage(fixture.store).bytes, 0, 256 * KB);
    struct random random = {1};
    for (int i = 0; i < 100000; i++)
        assert_true(put(&fixture, random_below(&random, 1000), (struct put){.size = 200}));
    assert_in_range(store_usage(fixture.store).bytes, 0, 2 * MB);

    for (int64_t id = 0; id < 100000; id++)
        read_through(&fixture, id, 200);
    for (int64_t id = 0; id < 100000; id++) {
        if (id % 100)
            remove_key(&fixture, id);
    }
    settle(&fixture);
    assert_int_equal(count_present(&fixture, 0, 100000), 1000);
    assert_in_range(store_usage(fixture.store).bytes, 0, 2 * MB);
    assert_resident_as_counted(&fixture, before);
    store_destroy(fixture.store);
}

TEST(holes_are_closed_before_anything_is_evicted)
{
    struct fixture fixture;
    open_store(&fixture, (struct store_options){.budget_bytes = 8 * MB});
    struct random random = {1};
    for (int i = 0; i < 200000; i++)
        assert_true(put(&fixture, random_below(&random, 20000), (struct put){.size = 200}));
    assert_int_equal(store_usage(fixture.store).evictions, 0);
    store_destroy(fixture.store);
}

TEST(a_value_of_half_the_budget_is_kept_again_and_again)
{
    struct fixture fixture;
    open_store(&fixture, (struct store_options){.budget_bytes = 16 * MB});
    for (int64_t id = 0; id < 6; id++) {
        assert_true(put(&fixture, id / 2, (struct put){.size = 8 * MB}));
        assert_true(is_intact(find(&fixture, id / 2), id / 2));
    }
    store_destroy(fixture.store);
}

TEST(a_value_that_cannot_fit_evicts_nothing_and_ends_the_old_one)
{
    struct fixture fixture;
    open_store(&fixture, (struct store_options){.budget_bytes = 1 * MB});
    for (int64_t id = 0; id < 100; id++)
        read_through(&fixture, id, 100);
    assert_false(put(&fixture, 0, (struct put){.size = 1 * MB}));
    assert_null(find(&fixture, 0));
    assert_int_equal(count_present(&fixture, 1, 100), 99);
    store_destroy(fixture.store);
}

TEST(loans_come_zeroed_out_of_the_budget_up_to_half_of_it)
{
    struct fixture fixture;
    open_store(&fixture, (struct store_options){.budget_bytes = 8 * MB});
    for (int64_t round = 0; round < 3; round++) {
        for (int64_t id = 0; id < 10000; id++)
            read_through(&fixture, round * 10000 + id, 1000);
        assert_in_range(store_usage(fixture.store).entries, 7000, 8000);
        char *loan = store_lend(fixture.store, 3 * MB, 1);
        assert_non_null(loan);
        assert_int_equal((uintptr_t)loan % 64, 0);
        assert_true(loan[0] == 0 && memcmp(loan, loan + 1, 3 * MB - 1) == 0);
        memset(loan, 1, 3 * MB);
        assert_null(store_lend(fixture.store, 2 * MB, 1));
        assert_in_range(store_usage(fixture.store).entries, 4000, 5000);
        store_take_back(fixture.store, loan);
    }
    store_destroy(fixture.store);
}

TEST(a_put_does_little_even_when_every_entry_was_visited)
{
    struct fixture fixture;
    open_store(&fixture, (struct store_options){.budget_bytes = 16 * MB});
    for (int64_t id = 0; id < 250000; id++) {
        fixture.stamps_read = 0;
        read_through(&fixture, id, 100);
        read_through(&fixture, id, 100);
        assert_in_range(fixture.stamps_read, 0, 10000);
    }
    store_destroy(fixture.store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_budget_is_kept_and_used_while_sizes_shift),
        cmocka_unit_test(an_entry_costs_at_most_56_bytes_beyond_its_key_and_value),
        cmocka_unit_test(memory_follows_what_is_live_however_large_the_budget),
        cmocka_unit_test(holes_are_closed_before_anything_is_evicted),
        cmocka_unit_test(a_value_of_half_the_budget_is_kept_again_and_again),
        cmocka_unit_test(a_value_that_cannot_fit_evicts_nothing_and_ends_the_old_one),
        cmocka_unit_test(loans_come_zeroed_out_of_the_budget_up_to_half_of_it),
        cmocka_unit_test(a_put_does_little_even_when_every_entry_was_visited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
