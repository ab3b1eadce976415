#include "base/random.h"
#include "core/bloom.h"
#include "unit/test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static struct bloom *create(uint64_t capacity, double error_rate)
{
    struct bloom_shape shape = bloom_shape(capacity, error_rate);
    size_t size = sizeof(struct bloom) + bloom_bits_bytes(shape);
    struct bloom *bloom = memset(aligned_alloc(64, size), 0, size);
    bloom->shape = shape;
    return bloom;
}

static uint64_t hash_of(uint64_t number)
{
    return bloom_hash((struct text){(const char *)&number, sizeof number});
}

static void check_formula(uint64_t keys, double error_rate)
{
    struct bloom *bloom = create(keys, error_rate);
    for (uint64_t i = 0; i < keys; i++)
        bloom_add(bloom, hash_of(i));
    uint64_t tries = 2000000, wrong = 0;
    for (uint64_t i = 0; i < tries; i++) {
        assert_true(bloom_may_have(bloom, hash_of(i * 7 % keys)));
        wrong += bloom_may_have(bloom, hash_of(keys + i));
    }
    double size = (double)bloom_bits_bytes(bloom->shape);
    double formula = -(double)keys * log(error_rate) / (M_LN2 * M_LN2) / 8;
    double measured = (double)wrong / (double)tries;
    print_message("%llu keys at %g%%: %.2f MB (formula %.2f), error rate %.4f%%\n",
                  (unsigned long long)keys, error_rate * 100, size / 1e6, formula / 1e6,
                  measured * 100);
    assert_true(size >= formula && size <= formula * 1.03);
    assert_true(measured >= error_rate * 0.85 && measured <= error_rate * 1.1);
    assert_in_range(bloom->keys, keys * 99 / 100, keys);
    free(bloom);
}

TEST(size_and_error_rate_match_the_formula)
{
    check_formula(10000000, 0.001);
    check_formula(1000000, 0.01);
}

TEST(exported_bits_make_the_same_filter_and_are_a_fixed_format)
{
    struct bloom *from = create(1000, 0.001), *to = create(1000, 0.001);
    size_t size = bloom_bits_bytes(from->shape);
    char *bytes = malloc(size);
    for (int i = 0; i < 1000; i++) {
        char key[32];
        bloom_add(from, bloom_hash((struct text){key, (size_t)sprintf(key, "item:%d", i)}));
    }
    bloom_add(to, bloom_hash(TEXT("own")));
    bloom_export(from, 0, bytes, size);
    bloom_merge(to, 0, (struct text){bytes, 64});
    bloom_merge(to, 64, (struct text){bytes + 64, size - 64});

    assert_true(bloom_may_have(to, bloom_hash(TEXT("item:999"))));
    assert_true(bloom_may_have(to, bloom_hash(TEXT("own"))));
    assert_int_equal(bloom_hash((struct text){bytes, size}), 0x797c026cf7c8fbb3);
    free(bytes);
    free(from);
    free(to);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(size_and_error_rate_match_the_formula),
        cmocka_unit_test(exported_bits_make_the_same_filter_and_are_a_fixed_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
