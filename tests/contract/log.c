#include "contract/contract.h"

#include <stdio.h>

#define SENDER UINT64_C(0xABCDEF0000000D0A)
#define TOKEN UINT64_C(0xF000000000000100)

struct report {
    struct state_op state;
    struct shared_generation product, user;
};

static struct report ask(struct executor *executor, enum shared_kind kind, struct state_op state)
{
    struct shared_generation generations[] = {{.cache = TEXT("product"), .claim = SENDER},
                                              {.cache = TEXT("user"), .claim = TOKEN}};
    state.sender = SENDER;
    state.generations = generations;
    state.generation_count = COUNT_OF(generations);
    contract_run(executor, &state.op, kind);
    state.generations = NULL;
    assert_int_equal(state.clustered, executor_is_clustered(executor));
    return (struct report){state, generations[0], generations[1]};
}

static struct report sync_with(struct executor *executor, uint64_t token)
{
    return ask(executor, SHARED_SYNC, (struct state_op){.token = token});
}

static struct report repair(struct executor *executor, uint64_t token, bool vouched,
                            uint64_t clears)
{
    struct state_op state = {
        .token = token, .repair = true, .vouched = vouched, .vouched_clears = clears};
    return ask(executor, SHARED_SYNC, state);
}

static struct report clear(struct executor *executor, const char *cache, uint64_t token,
                           int64_t window_ms)
{
    struct state_op state = {.token = token, .cache = text_of(cache), .window_ms = window_ms};
    return ask(executor, SHARED_CLEAR, state);
}

static void append(struct executor *executor, const struct shared_key *keys, size_t count)
{
    struct invalidate_op op = {
        .append = true, .sender = SENDER, .token = TOKEN + 9, .keys = keys, .count = count};
    assert_int_equal(contract_run(executor, &op.op, SHARED_INVALIDATE), SHARED_OK);
}

/* The first record after a position, which must have this name. */
static struct log_record next_record(struct executor *executor, struct log_position after,
                                     struct text name)
{
    struct follow_op op = {.after = after};
    contract_run(executor, &op.op, SHARED_FOLLOW);
    assert_true(op.count > 0);
    struct log_record record = op.records[0];
    assert_true(text_equal(record.name, name));
    record.name = name;
    blob_release(op.storage);
    return record;
}

static void assert_begins_epoch(struct executor *executor, struct log_position last,
                                uint64_t old_epoch)
{
    assert_int_not_equal(last.epoch, old_epoch);
    struct log_record first = next_record(executor, (struct log_position){0}, TEXT(""));
    assert_int_equal(first.kind, RECORD_START);
    assert_int_equal(first.position.epoch, last.epoch);
    assert_int_equal(first.position.sequence, 1);
}

static struct witness_op witness(struct executor *executor, struct witness_op op)
{
    assert_int_equal(contract_run(executor, &op.op, SHARED_WITNESS), SHARED_OK);
    return op;
}

CONTRACT(the_first_sync_resets_and_later_ones_change_nothing)
{
    struct report first = sync_with(executor, TOKEN);
    assert_int_equal(first.state.op.status, SHARED_OK);
    assert_int_equal(first.state.base, TOKEN);
    assert_int_equal(first.state.clears, first.state.last.epoch);
    assert_int_equal(first.product.generation, 0);
    assert_int_equal(first.product.window_ms, 0);
    assert_begins_epoch(executor, first.state.last, 0);

    struct state_op again = repair(executor, TOKEN + 1, false, 0).state;
    assert_int_equal(again.base, TOKEN);
    assert_int_equal(again.last.epoch, first.state.last.epoch);
    assert_int_equal(again.last.sequence, 1);
    assert_int_equal(again.topology, first.state.topology);
}

CONTRACT(a_follow_with_nothing_to_give_comes_back_empty)
{
    struct follow_op op = {0};
    assert_int_equal(contract_run(executor, &op.op, SHARED_FOLLOW), SHARED_OK);
    assert_int_equal(op.count, 0);
    blob_release(op.storage);

    op = (struct follow_op){.after = sync_with(executor, TOKEN).state.last};
    contract_run(executor, &op.op, SHARED_FOLLOW);
    assert_int_equal(op.count, 0);
    blob_release(op.storage);
}

CONTRACT(a_key_record_has_its_name_sender_and_window)
{
    struct log_position last = sync_with(executor, TOKEN).state.last;
    struct shared_key key = {TEXT("user:\0\xff\r\n"), 1234};
    append(executor, &key, 1);
    struct log_record record = next_record(executor, last, key.key);
    assert_int_equal(record.kind, RECORD_KEY);
    assert_int_equal(record.sender, SENDER);
    assert_int_equal(record.window_ms, 1234);
}

CONTRACT(records_are_numbered_consecutively_in_the_order_given)
{
    enum {
        ROUNDS = 6
    };
    static char names[SHARED_MAX_KEYS][16];
    struct shared_key keys[SHARED_MAX_KEYS];
    for (size_t i = 0; i < SHARED_MAX_KEYS; i++) {
        snprintf(names[i], sizeof names[i], "key:%zu", i);
        keys[i] = (struct shared_key){text_of(names[i]), 0};
    }
    struct log_position at = sync_with(executor, TOKEN).state.last;
    for (int round = 0; round < ROUNDS; round++)
        append(executor, keys, SHARED_MAX_KEYS);
    struct log_position last = sync_with(executor, TOKEN).state.last;
    assert_int_equal(last.sequence, 1 + ROUNDS * SHARED_MAX_KEYS);

    while (at.sequence < last.sequence) {
        struct follow_op op = {.after = at};
        contract_run(executor, &op.op, SHARED_FOLLOW);
        assert_true(op.count > 0);
        for (size_t i = 0; i < op.count; i++) {
            assert_text(op.records[i].name, names[(at.sequence - 1) % SHARED_MAX_KEYS]);
            assert_int_equal(op.records[i].position.epoch, at.epoch);
            assert_int_equal(op.records[i].position.sequence, ++at.sequence);
        }
        blob_release(op.storage);
    }
}

CONTRACT(an_append_after_a_flush_resets_first)
{
    uint64_t old_epoch = clear(executor, "product", TOKEN, 0).state.last.epoch;
    executor_flush(executor);
    append(executor, &(struct shared_key){TEXT("key"), 0}, 1);
    struct report report = sync_with(executor, TOKEN + 1);
    assert_int_equal(report.state.base, TOKEN + 9);
    assert_int_equal(report.state.clears, report.state.last.epoch);
    assert_int_equal(report.state.last.sequence, 2);
    assert_int_equal(report.product.generation, 0);
    assert_begins_epoch(executor, report.state.last, old_epoch);
}

CONTRACT(a_clear_changes_one_generation_and_is_counted_and_logged)
{
    struct log_position before = sync_with(executor, TOKEN).state.last;
    struct report cleared = clear(executor, "product", TOKEN + 1, LONG_MS);
    struct report reports[] = {cleared, sync_with(executor, TOKEN + 2)};
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        assert_int_equal(reports[i].state.base, TOKEN);
        assert_int_equal(reports[i].state.clears, before.epoch + 1);
        assert_int_equal(reports[i].state.last.sequence, 2);
        assert_int_equal(reports[i].product.generation, TOKEN + 1);
        assert_nearly_all(reports[i].product.window_ms, LONG_MS);
        assert_int_equal(reports[i].user.generation, 0);
        assert_int_equal(reports[i].user.window_ms, 0);
    }
    struct log_record record = next_record(executor, before, TEXT("product"));
    assert_int_equal(record.kind, RECORD_CLEAR);
    assert_int_equal(record.sender, SENDER);
    assert_int_equal(record.window_ms, LONG_MS);
}

CONTRACT(a_clear_of_everything_changes_the_base_and_opens_every_window)
{
    struct log_position before = clear(executor, "product", TOKEN, 2 * LONG_MS).state.last;
    struct report report = clear(executor, "", TOKEN + 1, LONG_MS);
    assert_int_equal(report.state.base, TOKEN + 1);
    assert_int_equal(report.state.clears, before.epoch + 2);
    assert_int_equal(report.product.generation, TOKEN);
    assert_nearly_all(report.product.window_ms, 2 * LONG_MS);
    assert_nearly_all(report.user.window_ms, LONG_MS);
    assert_int_equal(next_record(executor, before, TEXT("")).kind, RECORD_CLEAR);
}

CONTRACT(the_window_of_a_clear_ends)
{
    clear(executor, "product", TOKEN, BRIEF_MS);
    executor_pass(executor, 2 * BRIEF_MS);
    assert_int_equal(sync_with(executor, TOKEN + 1).product.window_ms, 0);
}

CONTRACT(a_sync_under_a_new_identity_is_refused_even_after_an_append)
{
    sync_with(executor, TOKEN);
    executor_change_identity(executor);
    assert_int_equal(sync_with(executor, TOKEN + 1).state.op.status, SHARED_REFUSED);
    append(executor, &(struct shared_key){TEXT("key"), 0}, 1);
    assert_int_equal(sync_with(executor, TOKEN + 2).state.op.status, SHARED_REFUSED);
}

CONTRACT(a_read_names_the_same_primaries_as_a_sync)
{
    for (int changes = 0; changes < 2; changes++) {
        struct entry_op get = {.key = TEXT("key"), .spelling = TEXT("key")};
        executor_change_identity(executor);
        uint64_t topology = repair(executor, TOKEN, false, 0).state.topology;
        assert_int_equal(contract_run(executor, &get.op, SHARED_GET), SHARED_OK);
        assert_int_equal(get.topology, topology);
    }
}

CONTRACT(a_repair_resets_unless_every_clear_is_vouched_for)
{
    for (uint64_t vouched = 0; vouched <= 1; vouched++) {
        struct state_op old = clear(executor, "product", TOKEN, LONG_MS).state;
        executor_change_identity(executor);
        uint64_t witnessed = old.clears + vouched * LONG_MS * 1000; /* ahead of any new epoch */
        struct report report = repair(executor, TOKEN + 1 + vouched, vouched, witnessed);
        assert_int_equal(report.state.op.status, SHARED_OK);
        assert_int_equal(report.state.base, TOKEN + 1 + vouched);
        assert_int_equal(report.state.clears, MAX(witnessed, report.state.last.epoch));
        assert_int_not_equal(report.state.topology, old.topology);
        assert_int_equal(report.product.generation, 0);
        assert_int_equal(report.product.window_ms, 0);
        assert_begins_epoch(executor, report.state.last, old.last.epoch);
    }
}

CONTRACT(a_vouched_repair_keeps_the_generations_in_a_new_epoch)
{
    sync_with(executor, TOKEN);
    struct state_op old = clear(executor, "product", TOKEN + 1, LONG_MS).state;
    executor_change_identity(executor);
    struct report report = repair(executor, TOKEN + 2, true, old.clears);
    assert_int_equal(report.state.base, TOKEN);
    assert_int_equal(report.state.last.sequence, 1);
    assert_int_equal(report.product.generation, TOKEN + 1);
    assert_nearly_all(report.product.window_ms, LONG_MS);
    assert_begins_epoch(executor, report.state.last, old.last.epoch);
    assert_int_equal(sync_with(executor, TOKEN + 3).state.op.status, SHARED_OK);
}

CONTRACT(a_clear_under_a_new_identity_resets_first)
{
    struct state_op old = clear(executor, "user", TOKEN, 0).state;
    executor_change_identity(executor);
    struct report report = clear(executor, "product", TOKEN + 1, 0);
    assert_int_equal(report.state.base, TOKEN + 1);
    assert_int_equal(report.state.clears, report.state.last.epoch + 1);
    assert_int_equal(report.state.last.sequence, 2);
    assert_int_equal(report.product.generation, TOKEN + 1);
    assert_int_equal(report.user.generation, 0);
    assert_begins_epoch(executor, report.state.last, old.last.epoch);
}

CONTRACT(each_witness_only_counts_up)
{
    for (unsigned index = 0; index < SHARED_WITNESSES; index++) {
        struct witness_op read = witness(executor, (struct witness_op){.index = index});
        assert_int_equal(read.clears, 0);
        assert_false(read.intact);
        witness(executor, (struct witness_op){.index = index, .write = true, .clears = 5 + index});
        witness(executor, (struct witness_op){.index = index, .write = true, .clears = 3});
        read = witness(executor, (struct witness_op){.index = index});
        assert_int_equal(read.clears, 5 + index);
        assert_true(read.intact);
    }
}

CONTRACT(a_witness_is_not_intact_under_a_new_identity_until_written)
{
    witness(executor, (struct witness_op){.write = true, .clears = 5});
    executor_change_identity(executor);
    assert_int_equal(witness(executor, (struct witness_op){0}).clears, 5);
    assert_false(witness(executor, (struct witness_op){0}).intact);
    witness(executor, (struct witness_op){.write = true});
    assert_int_equal(witness(executor, (struct witness_op){0}).clears, 5);
    assert_true(witness(executor, (struct witness_op){0}).intact);
}

static uint32_t call_roll(struct executor *executor, uint64_t member, int64_t life_ms)
{
    struct roll_op op = {.member = member, .life_ms = life_ms};
    assert_int_equal(contract_run(executor, &op.op, SHARED_ROLL), SHARED_OK);
    return op.nodes;
}

CONTRACT(the_roll_counts_each_member_once_until_it_lapses)
{
    assert_int_equal(call_roll(executor, 1, LONG_MS), 1);
    assert_int_equal(call_roll(executor, 1, LONG_MS), 1);
    assert_int_equal(call_roll(executor, 2, LONG_MS), 2);
    assert_int_equal(call_roll(executor, 3, BRIEF_MS), 3);
    executor_pass(executor, 2 * BRIEF_MS);
    assert_int_equal(call_roll(executor, 1, LONG_MS), 2);
    executor_flush(executor);
    assert_int_equal(call_roll(executor, 2, LONG_MS), 1);
}

CONTRACT(a_claim_that_one_node_lacks_has_lapsed_until_its_cache_is_cleared)
{
    struct shared_op disclaim = {0};
    assert_int_equal(contract_run(executor, &disclaim, SHARED_DISCLAIM), SHARED_OK);
    assert_false(sync_with(executor, TOKEN).product.has_lapsed);

    struct shared_generation user = {.cache = TEXT("user"), .claim = TOKEN};
    struct state_op lacking = {.token = TOKEN, .generations = &user, .generation_count = 1};
    contract_run(executor, &lacking.op, SHARED_SYNC);
    for (int round = 0; round < 2; round++) {
        struct report report = sync_with(executor, TOKEN);
        assert_true(report.product.has_lapsed);
        assert_false(report.user.has_lapsed);
    }

    contract_run(executor, &disclaim, SHARED_DISCLAIM);
    assert_false(clear(executor, "product", TOKEN + 1, 0).product.has_lapsed);
    struct report report = sync_with(executor, TOKEN);
    assert_false(report.product.has_lapsed);
    assert_true(report.user.has_lapsed);
    assert_false(clear(executor, "", TOKEN + 2, 0).user.has_lapsed);
}

int contract_test_log(void)
{
    const struct CMUnitTest log[] = {
        CONTRACT_TEST(the_first_sync_resets_and_later_ones_change_nothing),
        CONTRACT_TEST(a_follow_with_nothing_to_give_comes_back_empty),
        CONTRACT_TEST(a_key_record_has_its_name_sender_and_window),
        CONTRACT_TEST(records_are_numbered_consecutively_in_the_order_given),
        CONTRACT_TEST(an_append_after_a_flush_resets_first),
        CONTRACT_TEST(a_clear_changes_one_generation_and_is_counted_and_logged),
        CONTRACT_TEST(a_clear_of_everything_changes_the_base_and_opens_every_window),
        CONTRACT_TEST(the_window_of_a_clear_ends),
        CONTRACT_TEST(a_sync_under_a_new_identity_is_refused_even_after_an_append),
        CONTRACT_TEST(a_read_names_the_same_primaries_as_a_sync),
        CONTRACT_TEST(a_repair_resets_unless_every_clear_is_vouched_for),
        CONTRACT_TEST(a_vouched_repair_keeps_the_generations_in_a_new_epoch),
        CONTRACT_TEST(a_clear_under_a_new_identity_resets_first),
        CONTRACT_TEST(each_witness_only_counts_up),
        CONTRACT_TEST(a_witness_is_not_intact_under_a_new_identity_until_written),
        CONTRACT_TEST(the_roll_counts_each_member_once_until_it_lapses),
        CONTRACT_TEST(a_claim_that_one_node_lacks_has_lapsed_until_its_cache_is_cleared),
    };
    return cmocka_run_group_tests(log, contract_open, contract_close);
}
