#include "contract/contract.h"

#define FIRST UINT64_C(0xA00000000000000D)
#define SECOND UINT64_C(0xB00000000000000A)

struct answer {
    enum shared_status status;
    bool held;
    uint64_t epoch;
    int64_t now_ms, complete_ms;
    char checkpoint[16];
};

static struct answer ask(struct executor *executor, struct feed_op feed, const char *checkpoint)
{
    feed.token = 2;
    feed.checkpoint = checkpoint ? blob_copy(text_of(checkpoint)) : NULL;
    struct answer answer = {.status = contract_run(executor, &feed.op, SHARED_FEED)};
    answer =
        (struct answer){answer.status, feed.held, feed.epoch, feed.now_ms, feed.complete_ms, ""};
    memcpy(answer.checkpoint, blob_text(feed.stored).data, blob_text(feed.stored).size);
    blob_release(feed.checkpoint);
    blob_release(feed.stored);
    return answer;
}

static struct answer stand(struct executor *executor, uint64_t holder, int64_t lease_ms)
{
    return ask(executor, (struct feed_op){.holder = holder, .lease_ms = lease_ms}, NULL);
}

/* As a leader does after that answer. */
static struct answer save(struct executor *executor, uint64_t holder, struct answer last,
                          const char *checkpoint)
{
    struct feed_op feed = {
        .holder = holder, .lease_ms = LONG_MS, .epoch = last.epoch, .complete_ms = last.now_ms};
    return ask(executor, feed, checkpoint);
}

CONTRACT(each_feed_has_one_holder_until_its_lease_ends_or_is_given_up)
{
    assert_true(stand(executor, FIRST, LONG_MS).held);
    assert_false(stand(executor, SECOND, 0).held);
    assert_false(stand(executor, SECOND, LONG_MS).held);
    assert_true(
        ask(executor, (struct feed_op){.feed = 1, .holder = SECOND, .lease_ms = 1}, NULL).held);
    assert_true(stand(executor, FIRST, BRIEF_MS).held);
    executor_pass(executor, 2 * BRIEF_MS);
    assert_true(stand(executor, SECOND, LONG_MS).held);
    assert_false(stand(executor, SECOND, 0).held);
    assert_true(stand(executor, FIRST, LONG_MS).held);
}

CONTRACT(only_the_last_holder_stores_a_checkpoint)
{
    struct answer first = stand(executor, FIRST, LONG_MS);
    assert_string_equal(first.checkpoint, "");
    assert_int_equal(first.complete_ms, 0);
    save(executor, FIRST, first, "one");
    assert_int_equal(stand(executor, FIRST, 0).complete_ms, first.now_ms);

    struct answer second = save(executor, SECOND, first, "too early");
    assert_true(second.held);
    assert_string_equal(second.checkpoint, "one");
    assert_int_equal(second.complete_ms, 0); /* its own checkpoints may cover more caches */
    assert_string_equal(save(executor, FIRST, second, "too late").checkpoint, "one");
    assert_string_equal(save(executor, SECOND, second, "two").checkpoint, "two");
}

CONTRACT(the_moment_of_a_checkpoint_only_rises_and_never_passes_the_present)
{
    struct answer early = stand(executor, FIRST, LONG_MS);
    executor_pass(executor, BRIEF_MS);
    struct answer late = save(executor, FIRST, early, "one");
    assert_true(late.now_ms - late.complete_ms >= BRIEF_MS - 1);
    assert_int_equal(save(executor, FIRST, late, "two").complete_ms, late.now_ms);
    assert_int_equal(save(executor, FIRST, early, "three").complete_ms, late.now_ms);
    late.now_ms += LONG_MS;
    late = save(executor, FIRST, late, "four");
    assert_int_equal(late.complete_ms, late.now_ms);
}

static void repair(struct executor *executor, bool vouched)
{
    struct state_op state = {.token = 4, .repair = true, .vouched = vouched};
    assert_int_equal(contract_run(executor, &state.op, SHARED_SYNC), SHARED_OK);
}

CONTRACT(a_new_epoch_keeps_only_the_checkpoint_and_a_reset_nothing)
{
    struct answer old = save(executor, FIRST, stand(executor, FIRST, LONG_MS), "one");
    executor_change_identity(executor);
    assert_int_equal(stand(executor, FIRST, LONG_MS).status, SHARED_REFUSED);
    repair(executor, true);
    assert_true(stand(executor, SECOND, LONG_MS).held);
    struct answer new = save(executor, SECOND, old, "old clock");
    assert_string_equal(new.checkpoint, "one");
    assert_int_equal(new.complete_ms, 0);

    executor_change_identity(executor);
    repair(executor, false);
    new = stand(executor, FIRST, LONG_MS);
    assert_true(new.held);
    assert_string_equal(new.checkpoint, "");
}

int contract_test_feed(void)
{
    const struct CMUnitTest feed[] = {
        CONTRACT_TEST(each_feed_has_one_holder_until_its_lease_ends_or_is_given_up),
        CONTRACT_TEST(only_the_last_holder_stores_a_checkpoint),
        CONTRACT_TEST(the_moment_of_a_checkpoint_only_rises_and_never_passes_the_present),
        CONTRACT_TEST(a_new_epoch_keeps_only_the_checkpoint_and_a_reset_nothing),
    };
    return cmocka_run_group_tests(feed, contract_open, contract_close);
}
