#include "unit/core/rig.h"

#define DB "origins: {db: {url: 'sqlite:/none'}}\n"
#define REDIS "redis: redis://none\n"
#define ITEM "item: {key: 'item:{id}', origin: db, table: item}"

/* Returns the old configuration, for `retire`. */
static struct config *reload(struct rig *rig, struct config *next)
{
    struct config *old = rig->config;
    struct error error;
    assert_true(core_reload(rig->core, next, rig->now_ms, &error));
    rig->config = next;
    rig_run(rig);
    return old;
}

static void retire(struct rig *rig, struct config *old)
{
    assert_false(core_is_retiring(rig->core));
    core_await_readers(rig->core);
    core_free_retired(rig->core);
    config_free(old);
}

TEST(a_reload_keeps_entries_only_while_they_are_still_right)
{
    static const struct {
        const char *options;
        bool keeps;
    } changes[] = {
        {"", true},
        {"ttl: 1h, deadline: 5s, rate: 100/s, refresh: off, fallback: gone", true},
        {"ttl: 1m", false},
        {"columns: [id]", false},
        {"params: {id: {pattern: '[0-9]'}}", false},
        {"consistency: strict", false},
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct rig *rig = rig_start("", "");
        rig_fill(rig, "item:1", "row");
        rig_fill(rig, "other:1", "row");
        retire(rig, reload(rig, rig_config("connections: 3", changes[i].options)));
        assert_int_equal(rig_get(rig, "item:1")->answers, changes[i].keeps);
        assert_value(rig_get(rig, "other:1"), "row");
        rig_stop(rig);
    }
}

TEST(readers_of_a_changed_cache_get_the_new_shape_by_their_old_deadline)
{
    struct rig *rig = rig_start("connections: 1", "");
    struct call *loading = rig_get(rig, "item:1"), *queued = rig_get(rig, "item:2");
    rig_wait(rig, 500);
    struct config *old = reload(rig, rig_config("connections: 1", "value: name"));
    assert_true(core_is_retiring(rig->core));
    rig_load(rig, "old shape");
    retire(rig, old);
    assert_waiting(loading);

    rig_wait(rig, 1500);
    assert_status(queued, ANSWER_UNAVAILABLE);
    rig_load(rig, "new shape");
    assert_value(rig_get(rig, "item:1"), "new shape");
    rig_stop(rig);
}

TEST(a_load_in_flight_serves_a_cache_that_is_kept)
{
    struct rig *rig = rig_start("", "");
    struct call *call = rig_get(rig, "item:1");
    struct config *old = reload(rig, rig_config("", "ttl: 1h"));
    rig_load(rig, "row");
    retire(rig, old);
    assert_value(call, "row");
    assert_value(rig_get(rig, "item:1"), "row");
    rig_stop(rig);
}

TEST(keys_follow_their_patterns_as_caches_come_and_go)
{
    struct rig *rig = rig_start("", "");
    rig_fill(rig, "item:1:price", "an item");
    rig_fill(rig, "other:1", "row");
    struct call *orphan = rig_get(rig, "other:2");
    struct config *old = reload(
        rig,
        rig_load_config(
            DB "caches: {price: {key: 'item:{id}:price', origin: db, table: price}, " ITEM "}"));
    assert_status(orphan, ANSWER_NO_CACHE);
    assert_status(rig_get(rig, "other:1"), ANSWER_NO_CACHE);
    rig_load(rig, "row");
    retire(rig, old);
    rig_fill(rig, "item:1:price", "a price");

    retire(rig, reload(rig, rig_load_config("")));
    retire(rig, reload(rig, rig_load_config(DB "caches: {" ITEM "}")));
    rig_fill(rig, "item:1:price", "an item");
    rig_stop(rig);
}

TEST(a_filter_that_is_being_built_starts_again)
{
    struct rig *rig = rig_create("", "filter: trusted");
    rig->rows = 100000;
    rig->scans_wait = true;
    rig_run(rig);
    struct config *old = reload(rig, rig_config("", "filter: trusted, ttl: 1m"));
    assert_true(core_is_retiring(rig->core));
    rig->scans_wait = false;
    while (rig_running(rig) > 0)
        rig_return(rig, rig_oldest(rig));
    retire(rig, old);

    rig_wait(rig, 100);
    for (int i = 0; i < 200; i++)
        rig_submit_number(rig, "item", 1000000 + i);
    assert_int_equal(rig_get_number(rig, 2000000)->request.answer.source, SOURCE_FILTER);
    rig_stop(rig);
}

static struct shared_op *sent(struct rig *rig, enum shared_kind kind)
{
    LIST_EACH(op, &rig->shared_ops, struct shared_op, link) {
        if (op->kind == kind)
            return op;
    }
    return NULL;
}

static struct entry_op *sent_entry(struct rig *rig, enum shared_kind kind)
{
    assert_non_null(sent(rig, kind));
    return CONTAINER_OF(sent(rig, kind), struct entry_op, op);
}

static void answer_all(struct rig *rig, enum shared_kind kind)
{
    for (struct shared_op *op; (op = sent(rig, kind));) {
        if (kind == SHARED_SYNC)
            CONTAINER_OF(op, struct state_op, op)->last = (struct log_position){1, 1};
        op->status = SHARED_OK;
        list_remove(&op->link);
        core_shared_done(rig->core, op, rig->now_ms);
        rig_run(rig);
    }
}

static struct rig *join_fleet(const char *yaml)
{
    struct rig *rig = rig_create_with(rig_load_config(yaml));
    rig_run(rig);
    answer_all(rig, SHARED_SYNC);
    return rig;
}

TEST(an_old_value_from_redis_starts_no_refresh_for_a_cache_that_has_gone)
{
    struct rig *rig = join_fleet(REDIS DB "caches: {" ITEM "}");
    rig_get(rig, "item:1");
    answer_all(rig, SHARED_GET);
    uint64_t tag = sent_entry(rig, SHARED_LEASE)->tag;
    rig_get(rig, "item:2");
    struct entry_op *read = sent_entry(rig, SHARED_GET);
    read->tag = tag;
    read->age_ms = 590000;
    read->value = (struct shared_value){
        .kind = SHARED_PRESENT, .bytes = blob_copy(TEXT("row")), .life_ms = 600000};

    struct config *old = reload(rig, rig_load_config(REDIS DB));
    answer_all(rig, SHARED_GET);
    answer_all(rig, SHARED_LEASE);
    assert_int_equal(rig->queries, 0);
    retire(rig, old);
    rig_stop(rig);
}

TEST(a_strict_read_does_not_wait_for_a_round_once_no_cache_is_left)
{
    struct rig *rig = join_fleet(
        REDIS DB "caches: {item: {key: 'item:{id}', origin: db, table: t, consistency: strict}}");
    rig_get(rig, "item:1");
    rig_get(rig, "item:2");
    answer_all(rig, SHARED_GET);
    struct config *old = reload(rig, rig_load_config(REDIS));
    answer_all(rig, SHARED_SYNC);
    retire(rig, old);
    rig_stop(rig);
}

TEST(a_change_that_needs_a_restart_changes_nothing)
{
    struct rig *rig = rig_start("", "");
    rig_fill(rig, "item:1", "row");
    struct config *next = rig_load_config("memory: 1GB");
    struct error error;
    assert_false(core_reload(rig->core, next, rig->now_ms, &error));
    assert_string_equal(error.message, "rig: a change of memory needs a restart");
    assert_value(rig_get(rig, "item:1"), "row");
    config_free(next);
    rig_stop(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reload_keeps_entries_only_while_they_are_still_right),
        cmocka_unit_test(readers_of_a_changed_cache_get_the_new_shape_by_their_old_deadline),
        cmocka_unit_test(a_load_in_flight_serves_a_cache_that_is_kept),
        cmocka_unit_test(keys_follow_their_patterns_as_caches_come_and_go),
        cmocka_unit_test(a_filter_that_is_being_built_starts_again),
        cmocka_unit_test(an_old_value_from_redis_starts_no_refresh_for_a_cache_that_has_gone),
        cmocka_unit_test(a_strict_read_does_not_wait_for_a_round_once_no_cache_is_left),
        cmocka_unit_test(a_change_that_needs_a_restart_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
