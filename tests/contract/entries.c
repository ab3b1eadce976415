#include "base/random.h"
#include "contract/contract.h"

/* Ids with their top bit and NUL bytes, which a double or a C string would spoil. */
#define TOKEN UINT64_C(0xFEDC00000A0D0002)
#define OTHER_TOKEN (TOKEN + 2)
#define TAG UINT64_C(0x8000000000000001)

static struct entry_op entry(void)
{
    return (struct entry_op){
        .key = TEXT("user:a\0\r\nb"),
        .spelling = TEXT("user:A\0\r\nb"),
        .tag = TAG,
        .token = TOKEN,
        .lease_ms = LONG_MS,
        .max_bytes = 16 << 20,
        .compress_bytes = 1024,
    };
}

/* The caller releases the value's bytes. */
static struct entry_op get_with_bytes(struct executor *executor, struct entry_op op)
{
    op.tag = op.token = 0;
    assert_int_equal(contract_run(executor, &op.op, SHARED_GET), SHARED_OK);
    return op;
}

static struct entry_op get_as(struct executor *executor, struct entry_op op)
{
    op = get_with_bytes(executor, op);
    blob_release(op.value.bytes);
    op.value.bytes = NULL;
    return op;
}

static struct entry_op get(struct executor *executor)
{
    return get_as(executor, entry());
}

static enum shared_status lease(struct executor *executor, uint64_t version, uint64_t token)
{
    struct entry_op op = entry();
    op.version = version;
    op.token = token;
    return contract_run(executor, &op.op, SHARED_LEASE);
}

static void lease_keeping_value(struct executor *executor, uint64_t tag)
{
    struct entry_op op = entry();
    op.version = TOKEN + 1;
    op.token = OTHER_TOKEN;
    op.tag = tag;
    op.keep_value = true;
    assert_int_equal(contract_run(executor, &op.op, SHARED_LEASE), SHARED_OK);
}

/* Takes the lease, whoever has it. */
static int64_t window_left_ms(struct executor *executor)
{
    struct entry_op op = entry();
    op.version = get(executor).version;
    op.window_ms = -1;
    assert_int_equal(contract_run(executor, &op.op, SHARED_LEASE), SHARED_OK);
    return op.window_ms;
}

static enum shared_status renew(struct executor *executor, uint64_t token, int64_t lease_ms)
{
    struct entry_op op = {.key = entry().key, .token = token, .lease_ms = lease_ms};
    return contract_run(executor, &op.op, SHARED_RENEW);
}

static enum shared_status fill_with(struct executor *executor, uint64_t token,
                                    struct shared_value value, int64_t grace_ms)
{
    struct entry_op op = entry();
    op.token = token;
    op.value = value;
    op.grace_ms = grace_ms;
    contract_run(executor, &op.op, SHARED_FILL);
    blob_release(op.value.bytes);
    return op.op.status;
}

static struct shared_value row(struct text bytes, int64_t life_ms)
{
    return (struct shared_value){SHARED_PRESENT, blob_copy(bytes), .life_ms = life_ms};
}

static enum shared_status fill(struct executor *executor, uint64_t token)
{
    return fill_with(executor, token, row(TEXT("row"), LONG_MS), 0);
}

static void store(struct executor *executor, struct shared_value value, int64_t grace_ms)
{
    assert_int_equal(lease(executor, get(executor).version, TOKEN), SHARED_OK);
    assert_int_equal(fill_with(executor, TOKEN, value, grace_ms), SHARED_OK);
}

static void store_row(struct executor *executor)
{
    store(executor, row(TEXT("row"), LONG_MS), 0);
}

static void erase(struct executor *executor, int64_t window_ms)
{
    struct shared_key key = {entry().key, window_ms};
    struct invalidate_op op = {.erase = true, .token = 2, .keys = &key, .count = 1};
    assert_int_equal(contract_run(executor, &op.op, SHARED_INVALIDATE), SHARED_OK);
}

static void assert_holds(struct executor *executor, struct text bytes)
{
    struct entry_op got = get_with_bytes(executor, entry());
    assert_int_equal(got.value.kind, SHARED_PRESENT);
    assert_true(text_equal(blob_text(got.value.bytes), bytes));
    blob_release(got.value.bytes);
}

static void assert_missing(struct executor *executor)
{
    struct entry_op got = get(executor);
    assert_int_equal(got.version, 0);
    assert_false(got.leased);
    assert_int_equal(got.value.kind, SHARED_NOTHING);
}

CONTRACT(a_missing_entry_has_version_0_and_takes_no_fill)
{
    assert_missing(executor);
    assert_int_equal(renew(executor, TOKEN, LONG_MS), SHARED_REFUSED);
    assert_int_equal(fill(executor, TOKEN), SHARED_REFUSED);
    assert_missing(executor);
}

CONTRACT(a_lease_shows_its_token_and_tag)
{
    assert_int_equal(lease(executor, 12345, TOKEN), SHARED_OK);
    struct entry_op got = get(executor);
    assert_int_equal(got.version, TOKEN);
    assert_int_equal(got.tag, TAG);
    assert_true(got.leased);
    assert_int_equal(got.value.kind, SHARED_NOTHING);
}

CONTRACT(a_lease_is_taken_over_only_by_one_who_has_seen_it)
{
    lease(executor, 0, TOKEN);
    assert_int_equal(lease(executor, 0, OTHER_TOKEN), SHARED_REFUSED);
    assert_int_equal(lease(executor, TOKEN + 1, OTHER_TOKEN), SHARED_REFUSED);
    assert_int_equal(lease(executor, TOKEN, OTHER_TOKEN), SHARED_OK);
    assert_int_equal(renew(executor, TOKEN, LONG_MS), SHARED_REFUSED);
    assert_int_equal(fill(executor, TOKEN), SHARED_REFUSED);
    assert_int_equal(fill(executor, OTHER_TOKEN), SHARED_OK);
}

CONTRACT(a_fill_ends_the_lease_and_takes_the_next_version)
{
    store_row(executor);
    struct entry_op got = get(executor);
    assert_int_equal(got.version, TOKEN + 1);
    assert_int_equal(got.tag, TAG);
    assert_false(got.leased);
    assert_int_equal(got.value.life_ms, LONG_MS);
    assert_false(got.value.provisional);
    assert_int_equal(fill(executor, TOKEN), SHARED_REFUSED);
    assert_int_equal(renew(executor, TOKEN + 1, LONG_MS), SHARED_REFUSED);
    assert_int_equal(lease(executor, 0, OTHER_TOKEN), SHARED_REFUSED);
}

CONTRACT(values_of_any_size_and_content_come_back_exactly)
{
    static const size_t sizes[] = {0, 1, 1023, 1024, 70000, 3 << 20};
    struct random random = {1};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct blob *bytes = blob_create(sizes[i / 2]);
        for (size_t at = 0; at < bytes->size; at++)
            bytes->data[at] = (char)(i % 2 ? random_next(&random) : at % 7);
        store(executor, row(blob_text(bytes), LONG_MS), 0);
        assert_holds(executor, blob_text(bytes));
        blob_release(bytes);
    }
}

CONTRACT(absence_and_an_endless_or_provisional_life_are_kept)
{
    store(executor, (struct shared_value){SHARED_ABSENT, NULL, LONG_MS, true, FENCE_ANY}, 0);
    struct entry_op got = get(executor);
    assert_int_equal(got.value.kind, SHARED_ABSENT);
    assert_true(got.value.provisional);
    assert_int_equal(got.value.fence, FENCE_ANY);

    store(executor, row(TEXT("row"), TIME_NEVER), LONG_MS);
    assert_int_equal(get(executor).value.life_ms, TIME_NEVER);
}

CONTRACT(a_fill_of_nothing_leaves_nothing)
{
    store(executor, (struct shared_value){.kind = SHARED_NOTHING}, 0);
    assert_missing(executor);
}

CONTRACT(a_value_is_withheld_if_too_large_or_for_another_spelling)
{
    static const char zeros[5000];
    for (size_t size = 5; size <= sizeof zeros; size *= 1000) {
        store(executor, row((struct text){zeros, size}, LONG_MS), 0);
        struct entry_op op = entry();
        op.max_bytes = size;
        assert_int_equal(get_as(executor, op).value.kind, SHARED_PRESENT);
        op.max_bytes = size - 1;
        assert_int_equal(get_as(executor, op).value.kind, SHARED_NOTHING);
        op = entry();
        op.spelling = op.key;
        assert_int_equal(get_as(executor, op).value.kind, SHARED_NOTHING);
        assert_int_equal(get_as(executor, op).version, TOKEN + 1);
    }
}

CONTRACT(age_counts_from_the_lease_not_from_a_renewal_or_the_fill)
{
    lease(executor, 0, TOKEN);
    executor_pass(executor, BRIEF_MS);
    assert_int_equal(renew(executor, TOKEN, LONG_MS), SHARED_OK);
    fill(executor, TOKEN);
    assert_in_range(get(executor).age_ms, BRIEF_MS, SLACK_MS);
}

CONTRACT(a_value_stays_for_its_life_and_its_grace_and_then_goes)
{
    store(executor, row(TEXT("row"), BRIEF_MS), LONG_MS);
    executor_pass(executor, 2 * BRIEF_MS);
    assert_holds(executor, TEXT("row"));

    store(executor, row(TEXT("row"), BRIEF_MS), BRIEF_MS);
    executor_pass(executor, 3 * BRIEF_MS);
    assert_missing(executor);
}

CONTRACT(a_lease_that_ran_out_or_was_released_cannot_be_used)
{
    for (int64_t left_ms = 0; left_ms <= BRIEF_MS; left_ms += BRIEF_MS) {
        assert_int_equal(lease(executor, 0, TOKEN), SHARED_OK);
        assert_int_equal(renew(executor, TOKEN, left_ms), SHARED_OK);
        executor_pass(executor, 2 * left_ms);
        assert_missing(executor);
        assert_int_equal(renew(executor, TOKEN, LONG_MS), SHARED_REFUSED);
        assert_int_equal(fill(executor, TOKEN), SHARED_REFUSED);
    }
}

CONTRACT(a_refresh_leaves_the_value_and_its_age_even_if_it_fails)
{
    store_row(executor);
    executor_pass(executor, BRIEF_MS);
    lease_keeping_value(executor, TAG);
    assert_true(get(executor).leased);
    assert_holds(executor, TEXT("row"));

    renew(executor, OTHER_TOKEN, 0);
    assert_int_equal(fill(executor, OTHER_TOKEN), SHARED_REFUSED);
    assert_holds(executor, TEXT("row"));
    struct entry_op got = get(executor);
    assert_false(got.leased);
    assert_int_equal(got.version, OTHER_TOKEN);
    assert_in_range(got.age_ms, BRIEF_MS, SLACK_MS);
}

CONTRACT(a_lease_drops_the_value_unless_asked_and_the_tag_is_the_same)
{
    store_row(executor);
    lease(executor, TOKEN + 1, OTHER_TOKEN);
    assert_int_equal(get(executor).value.kind, SHARED_NOTHING);

    store_row(executor);
    lease_keeping_value(executor, TAG + 1);
    assert_int_equal(get(executor).value.kind, SHARED_NOTHING);
    assert_int_equal(get(executor).tag, TAG + 1);
}

CONTRACT(an_invalidation_destroys_the_value_and_the_lease)
{
    for (int64_t window_ms = 0; window_ms <= LONG_MS; window_ms += LONG_MS) {
        store_row(executor);
        lease_keeping_value(executor, TAG);
        erase(executor, window_ms);
        assert_missing(executor);
        assert_int_equal(fill(executor, OTHER_TOKEN), SHARED_REFUSED);
    }
}

CONTRACT(a_window_outlasts_leases_and_fills)
{
    assert_int_equal(window_left_ms(executor), 0);
    erase(executor, LONG_MS);
    assert_nearly_all(window_left_ms(executor), LONG_MS);
    renew(executor, TOKEN, 0);
    assert_missing(executor);
    assert_nearly_all(window_left_ms(executor), LONG_MS);
    fill(executor, TOKEN);
    assert_nearly_all(window_left_ms(executor), LONG_MS);

    erase(executor, BRIEF_MS);
    executor_pass(executor, 2 * BRIEF_MS);
    assert_int_equal(window_left_ms(executor), 0);
}

CONTRACT(a_new_identity_hides_values_and_leases_for_good)
{
    store_row(executor);
    executor_change_identity(executor);
    assert_int_equal(get(executor).version, TOKEN + 1);
    assert_int_equal(get(executor).value.kind, SHARED_NOTHING);
    lease_keeping_value(executor, TAG);
    assert_true(get(executor).leased);
    assert_int_equal(get(executor).value.kind, SHARED_NOTHING);

    executor_change_identity(executor);
    assert_false(get(executor).leased);
    assert_int_equal(fill(executor, OTHER_TOKEN), SHARED_OK);
    assert_int_equal(get(executor).value.kind, SHARED_NOTHING);
}

CONTRACT(a_flush_destroys_a_lease)
{
    lease(executor, 0, TOKEN);
    executor_flush(executor);
    assert_int_equal(fill(executor, TOKEN), SHARED_REFUSED);
}

CONTRACT(one_invalidation_erases_many_keys_but_only_if_asked)
{
    store_row(executor);
    struct shared_key keys[] = {{TEXT("other"), 0}, {entry().key, LONG_MS}};
    struct invalidate_op op = {.append = true, .token = 2, .keys = keys, .count = 2};
    contract_run(executor, &op.op, SHARED_INVALIDATE);
    assert_holds(executor, TEXT("row"));
    if (executor_is_clustered(executor))
        return;
    op.erase = true;
    contract_run(executor, &op.op, SHARED_INVALIDATE);
    assert_missing(executor);
    assert_nearly_all(window_left_ms(executor), LONG_MS);
}

int contract_test_entries(void)
{
    const struct CMUnitTest entries[] = {
        CONTRACT_TEST(a_missing_entry_has_version_0_and_takes_no_fill),
        CONTRACT_TEST(a_lease_shows_its_token_and_tag),
        CONTRACT_TEST(a_lease_is_taken_over_only_by_one_who_has_seen_it),
        CONTRACT_TEST(a_fill_ends_the_lease_and_takes_the_next_version),
        CONTRACT_TEST(values_of_any_size_and_content_come_back_exactly),
        CONTRACT_TEST(absence_and_an_endless_or_provisional_life_are_kept),
        CONTRACT_TEST(a_fill_of_nothing_leaves_nothing),
        CONTRACT_TEST(a_value_is_withheld_if_too_large_or_for_another_spelling),
        CONTRACT_TEST(age_counts_from_the_lease_not_from_a_renewal_or_the_fill),
        CONTRACT_TEST(a_value_stays_for_its_life_and_its_grace_and_then_goes),
        CONTRACT_TEST(a_lease_that_ran_out_or_was_released_cannot_be_used),
        CONTRACT_TEST(a_refresh_leaves_the_value_and_its_age_even_if_it_fails),
        CONTRACT_TEST(a_lease_drops_the_value_unless_asked_and_the_tag_is_the_same),
        CONTRACT_TEST(an_invalidation_destroys_the_value_and_the_lease),
        CONTRACT_TEST(a_window_outlasts_leases_and_fills),
        CONTRACT_TEST(a_new_identity_hides_values_and_leases_for_good),
        CONTRACT_TEST(a_flush_destroys_a_lease),
        CONTRACT_TEST(one_invalidation_erases_many_keys_but_only_if_asked),
    };
    return cmocka_run_group_tests(entries, contract_open, contract_close);
}
