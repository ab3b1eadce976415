/* Random operations, checked against a plain array of what each key may hold. */
#include "unit/store/fixture.h"

enum {
    KEYS = 12000,
    GROUPS = 3000,
    STEPS = 120000,
};

struct expected {
    uint32_t version; /* 0 if the key must have no entry */
    int64_t discard_ms;
    uint64_t group;
    bool pinned;
};

struct model {
    struct fixture fixture;
    struct random random;
    bool roomy;
    struct expected keys[KEYS];
};

static bool check_key(struct model *model, int64_t id)
{
    const struct expected *expected = &model->keys[id];
    const struct store_entry *entry = find(&model->fixture, id);
    if (entry) {
        assert_int_equal(version_of(entry), expected->version);
        assert_true(is_intact(entry, id));
        store_touch(entry);
    } else if (model->roomy || expected->pinned) {
        assert_true(expected->version <= model->fixture.cleared_version ||
                    expected->discard_ms <= model->fixture.now_ms);
    }
    return entry != NULL;
}

static void put_at_random(struct model *model, int64_t id)
{
    struct random *random = &model->random;
    struct put item = {
        .size = (size_t)random_below(random, random_below(random, 200) ? 200 : 90000),
        .life_ms = random_below(random, 3) ? 0 : 1 + random_below(random, 20000),
        .group = random_below(random, 2) ? 0 : 1 + (uint64_t)random_below(random, GROUPS),
        .rank = random_below(random, 8) ? STORE_NORMAL : STORE_MINOR,
    };
    if (id % 50 == 0 && item.size < 200)
        item.rank = STORE_PINNED;
    assert_true(put(&model->fixture, id, item));
    model->keys[id] = (struct expected){
        model->fixture.version, item.life_ms ? model->fixture.now_ms + item.life_ms : TIME_NEVER,
        item.group, item.rank == STORE_PINNED};
    assert_non_null(find(&model->fixture, id));
}

static void remove_group(struct model *model, uint64_t group)
{
    store_remove_group(model->fixture.store, group);
    for (size_t id = 0; id < KEYS; id++) {
        if (model->keys[id].group == group)
            model->keys[id].version = 0;
    }
}

static void step(struct model *model)
{
    struct fixture *fixture = &model->fixture;
    int64_t id = random_below(&model->random, KEYS), dice = random_below(&model->random, 50000);
    if (dice < 22000) {
        put_at_random(model, id);
    } else if (dice < 27000) {
        remove_key(fixture, id);
        model->keys[id].version = 0;
    } else if (dice < 27300) {
        remove_group(model, 1 + (uint64_t)id % GROUPS);
    } else if (dice < 28000) {
        fixture->now_ms += id % 50;
        assert_true(store_maintain(fixture->store, fixture->now_ms) > fixture->now_ms);
    } else if (dice == 28000) {
        fixture->cleared_version = fixture->version;
        store_reconsider(fixture->store);
    } else {
        check_key(model, id);
    }
}

static void run(struct store_options options, bool roomy)
{
    struct model *model = calloc(1, sizeof *model);
    assert_non_null(model);
    open_store(&model->fixture, options);
    model->random.state = options.seed;
    model->roomy = roomy;
    for (int i = 1; i <= STEPS; i++) {
        step(model);
        if (i % 20000)
            continue;
        size_t present = 0;
        for (int64_t id = 0; id < KEYS; id++)
            present += check_key(model, id);
        assert_int_equal(store_usage(model->fixture.store).entries, present);
        assert_true(!options.max_entries || present <= options.max_entries);
    }
    assert_int_equal(store_usage(model->fixture.store).evictions == 0, roomy);
    store_destroy(model->fixture.store);
    free(model);
}

TEST(with_room_nothing_is_lost)
{
    run((struct store_options){.budget_bytes = 256 * MB, .seed = 1}, true);
}

TEST(within_a_tight_budget_nothing_wrong_is_found)
{
    run((struct store_options){.budget_bytes = 1 * MB, .seed = 2}, false);
    run((struct store_options){.budget_bytes = 3 * MB, .seed = 3}, false);
}

TEST(within_a_limit_on_entries_nothing_wrong_is_found)
{
    run((struct store_options){.budget_bytes = 16 * MB, .max_entries = 1000, .seed = 4}, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_room_nothing_is_lost),
        cmocka_unit_test(within_a_tight_budget_nothing_wrong_is_found),
        cmocka_unit_test(within_a_limit_on_entries_nothing_wrong_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
