/* One node of a fleet with a feed, in virtual time, with the test as its Redis. */
#include "unit/core/rig.h"

#include "core/checkpoint.h"
#include "core/lead.h"

#define REDIS_AHEAD_MS 777000

struct fleet {
    struct config *config;
    struct core *core;
    uint64_t feed;
    int64_t now_ms;
    struct list follows; /* wait for a record */

    bool takes_keys;
    uint64_t last_sequence;
    struct blob *stored;
    int64_t complete_ms;
};

static void answer(struct fleet *fleet, struct shared_op *op)
{
    op->status = op->kind == SHARED_INVALIDATE && !fleet->takes_keys ? SHARED_FAILED : SHARED_OK;
    if (op->kind == SHARED_SYNC)
        CONTAINER_OF(op, struct state_op, op)->last =
            (struct log_position){1, fleet->last_sequence};
    if (op->kind == SHARED_FEED) {
        struct feed_op *feed = CONTAINER_OF(op, struct feed_op, op);
        if (feed->checkpoint) {
            blob_release(fleet->stored);
            fleet->stored = blob_retain(feed->checkpoint);
            fleet->complete_ms = feed->complete_ms;
        }
        feed->held = feed->lease_ms > 0;
        feed->now_ms = fleet->now_ms + REDIS_AHEAD_MS;
        feed->complete_ms = fleet->complete_ms;
        feed->stored = blob_retain(fleet->stored);
    }
    core_shared_done(fleet->core, op, fleet->now_ms);
}

static void pass(struct fleet *fleet, int64_t duration_ms)
{
    for (int64_t end_ms = fleet->now_ms + duration_ms; fleet->now_ms < end_ms; fleet->now_ms++) {
        struct core_actions actions;
        core_run(fleet->core, fleet->now_ms, &actions);
        LIST_EACH(batch, &actions.batches, struct batch, link) {
            rig_describe(batch);
            core_batch_done(fleet->core, batch, fleet->now_ms);
        }
        LIST_EACH(op, &actions.shared_ops, struct shared_op, link) {
            list_remove(&op->link);
            if (op->kind == SHARED_FOLLOW)
                list_append(&fleet->follows, &op->link);
            else
                answer(fleet, op);
        }
    }
}

static struct fleet *start(void)
{
    struct fleet *fleet = calloc(1, sizeof *fleet);
    fleet->config = rig_load_config("redis: redis://redis\n"
                                    "origins: {db: {url: 'postgres://db/shop', feed: true}}\n"
                                    "caches: {item: {key: 'item:{id}', origin: db, table: item}}");
    fleet->feed = fleet->config->origins[0].feed.id;
    fleet->now_ms = 1000000;
    fleet->takes_keys = true;
    fleet->last_sequence = 1;
    list_init(&fleet->follows);
    fleet->core = core_create(&(struct core_options){.config = fleet->config}, fleet->now_ms);
    pass(fleet, 10);
    assert_true(lead_role(fleet->core, fleet->feed).is_leader);
    return fleet;
}

static void stop(struct fleet *fleet)
{
    LIST_EACH(op, &fleet->follows, struct shared_op, link)
        core_shared_done(fleet->core, op, fleet->now_ms);
    core_destroy(fleet->core);
    config_free(fleet->config);
    blob_release(fleet->stored);
    free(fleet);
}

static void offer(struct fleet *fleet, uint64_t fingerprint)
{
    struct lead_report report = {fleet->feed, LEAD_CHECKPOINT, .complete_ms = fleet->now_ms};
    report.checkpoint = checkpoint_create(&fingerprint, 1, TEXT("here"));
    lead_report(fleet->core, &report, fleet->now_ms);
    blob_release(report.checkpoint);
    pass(fleet, 100);
}

static void take_figures(void *figures, const struct metric_set *set)
{
    if (set->scope == METRIC_CACHE)
        memcpy(figures, set->values, sizeof(struct cache_metrics));
}

static struct cache_metrics figures(struct fleet *fleet)
{
    struct cache_metrics own;
    core_visit_metrics(fleet->core, take_figures, &own);
    return own;
}

#define COVERED(fleet) ((fleet)->config->caches[0].watch.fingerprint)

TEST(a_checkpoint_confirms_the_caches_that_it_covers_and_never_understates_their_lag)
{
    struct fleet *fleet = start();
    offer(fleet, COVERED(fleet) + 2);
    assert_false(figures(fleet).feed_confirmed);
    offer(fleet, COVERED(fleet));
    assert_true(figures(fleet).feed_confirmed);
    assert_in_range(figures(fleet).feed_lag_ms, 99, 103);
    pass(fleet, 5000);
    assert_false(figures(fleet).feed_confirmed);
    stop(fleet);
}

TEST(a_checkpoint_counts_only_once_the_log_before_it_has_been_heard)
{
    struct fleet *fleet = start();
    fleet->last_sequence = 2;
    offer(fleet, COVERED(fleet));
    assert_non_null(fleet->stored);
    assert_false(figures(fleet).feed_confirmed);

    struct follow_op *follow = LIST_FRONT(&fleet->follows, struct follow_op, op.link);
    follow->records = &(struct log_record){{1, 2}, RECORD_KEY, .name = TEXT("item:1")};
    follow->count = 1;
    list_remove(&follow->op.link);
    answer(fleet, &follow->op);
    assert_true(figures(fleet).feed_confirmed);
    stop(fleet);
}

TEST(no_checkpoint_passes_an_invalidation_that_redis_has_not_taken)
{
    struct fleet *fleet = start();
    struct lead_report report = {fleet->feed, LEAD_KEYS, fleet->config->caches, &TEXT("item:1"),
                                 .key_count = 1};
    fleet->takes_keys = false;
    uint64_t ticket = lead_report(fleet->core, &report, fleet->now_ms);
    assert_false(lead_is_settled(fleet->core, ticket));
    pass(fleet, 1);
    assert_true(lead_is_settled(fleet->core, ticket));
    offer(fleet, COVERED(fleet));
    assert_null(fleet->stored);

    fleet->takes_keys = true;
    pass(fleet, 1000);
    offer(fleet, COVERED(fleet));
    assert_text(checkpoint_position(fleet->stored), "here");
    stop(fleet);
}

TEST(a_damaged_checkpoint_covers_nothing)
{
    struct blob *checkpoint = checkpoint_create((uint64_t[]){3, 5}, 2, TEXT(""));
    assert_true(checkpoint_covers(checkpoint, 5));
    checkpoint->size--;
    assert_false(checkpoint_covers(checkpoint, 3));
    checkpoint->size++;
    checkpoint->data[0]++;
    assert_false(checkpoint_covers(checkpoint, 3));
    blob_release(checkpoint);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_checkpoint_confirms_the_caches_that_it_covers_and_never_understates_their_lag),
        cmocka_unit_test(a_checkpoint_counts_only_once_the_log_before_it_has_been_heard),
        cmocka_unit_test(no_checkpoint_passes_an_invalidation_that_redis_has_not_taken),
        cmocka_unit_test(a_damaged_checkpoint_covers_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
