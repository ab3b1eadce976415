#include "redis/keyspace.h"

#include "redis/slot.h"
#include "unit/test.h"

static unsigned slot(const char *key)
{
    return slot_of(TEXT(""), text_of(key));
}

TEST(slots_are_those_of_cluster_keyslot)
{
    assert_int_equal(slot("123456789"), 0x31C3);
    assert_int_equal(slot("foo"), 12182);
    assert_int_equal(slot_of(TEXT("f"), TEXT("oo")), 12182);
    assert_int_equal(slot(""), 0);
}

TEST(only_a_first_pair_of_braces_that_is_not_empty_is_a_hash_tag)
{
    assert_int_equal(slot_of(TEXT("sw:"), TEXT("a{foo}{bar}")), slot("foo"));
    assert_int_equal(slot("}a{{foo}}"), slot("{foo"));
    assert_int_not_equal(slot("{}{foo}"), slot("foo"));
    assert_int_not_equal(slot("a{}"), slot("b{}"));
}

TEST(each_witness_has_its_own_share_of_the_slots)
{
    struct keyspace keyspace;
    assert_true(keyspace_init(&keyspace, "shop", &(struct error){0}));
    for (unsigned i = 0; i < SHARED_WITNESSES; i++) {
        assert_int_equal(slot(keyspace.witnesses[i]->data), keyspace.witness_slots[i]);
        assert_int_equal(keyspace.witness_slots[i] * SHARED_WITNESSES / SLOT_COUNT, i);
    }
    assert_int_equal(slot(keyspace.log->data), keyspace.log_slot);
    assert_int_equal(slot(keyspace.state->data), keyspace.log_slot);
    keyspace_free(&keyspace);
}

TEST(a_namespace_with_a_brace_is_refused)
{
    struct keyspace keyspace;
    assert_false(keyspace_init(&keyspace, "{shop}", &(struct error){0}));
    keyspace_free(&keyspace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_are_those_of_cluster_keyslot),
        cmocka_unit_test(only_a_first_pair_of_braces_that_is_not_empty_is_a_hash_tag),
        cmocka_unit_test(each_witness_has_its_own_share_of_the_slots),
        cmocka_unit_test(a_namespace_with_a_brace_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
