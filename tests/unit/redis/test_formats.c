/* The stored formats against bytes written out from docs/redis.md, and against damage. */
#include "redis/bytes.h"
#include "redis/command.h"
#include "redis/entry_format.h"
#include "redis/record_format.h"
#include "unit/test.h"

enum {
    IDENTITY = 33,
    BORN_MS = 5000,
    NOW_US = 6000001,
};

static struct buffer make_entry(struct text value, size_t compress_bytes)
{
    char header[60] = "\xF5\x01";
    bytes_put(header + 2, 8, 11);
    bytes_put(header + 10, 8, 22);
    bytes_put(header + 18, 8, IDENTITY);
    bytes_put(header + 26, 6, BORN_MS);
    bytes_put(header + 44, 6, BORN_MS);
    bytes_put(header + 50, 6, 9000);
    uint64_t sum = 0;
    for (size_t i = 0; i < 14; i++)
        sum += bytes_get(header + 4 * i, 4) * (2 * i + 1);
    bytes_put(header + 56, 4, sum);

    struct entry_op fill = {.spelling = TEXT("key"),
                            .compress_bytes = compress_bytes,
                            .value = {SHARED_PRESENT, blob_copy(value), 4000, false, FENCE_KEY}};
    struct entry_codec codec = {0};
    struct buffer argument = {0}, entry = {0};
    entry_format_write_body(&codec, &fill, &argument);
    struct text bulk = buffer_text(&argument);
    buffer_append(&entry, reply_next(&bulk).text);
    memcpy(entry.data, header, sizeof header);
    buffer_free(&argument);
    entry_codec_free(&codec);
    blob_release(fill.value.bytes);
    return entry;
}

static struct entry_op read_entry(struct text entry, int64_t now_us)
{
    struct entry_codec codec = {0};
    struct entry_op get = {.spelling = TEXT("key"), .max_bytes = 1000};
    assert_true(entry_format_read(&codec, &get, entry, IDENTITY, now_us));
    entry_codec_free(&codec);
    blob_release(get.value.bytes);
    return get;
}

#define REPETITIVE TEXT("abcabcabcabcabcabcabcabcabcabcabcabcabcabcabcabcabcabcabcabcabcabc")

TEST(an_age_is_rounded_up_and_one_from_the_future_is_a_miss)
{
    struct buffer entry = make_entry(TEXT("row"), 1024);
    struct entry_op get = read_entry(buffer_text(&entry), NOW_US);
    assert_int_equal(get.version, 11);
    assert_int_equal(get.tag, 22);
    assert_int_equal(get.value.kind, SHARED_PRESENT);
    assert_int_equal(get.age_ms, 1001);
    assert_int_equal(read_entry(buffer_text(&entry), BORN_MS * 1000 - 1).value.kind,
                     SHARED_NOTHING);
    buffer_free(&entry);
}

static size_t stored_size(struct text value, size_t compress_bytes)
{
    struct buffer entry = make_entry(value, compress_bytes);
    size_t size = entry.size;
    buffer_free(&entry);
    return size;
}

TEST(a_value_is_compressed_from_the_threshold_and_only_if_that_is_smaller)
{
    assert_int_equal(stored_size(REPETITIVE, REPETITIVE.size + 1), 74 + REPETITIVE.size);
    assert_true(stored_size(REPETITIVE, REPETITIVE.size) < 74 + REPETITIVE.size / 2);
    assert_int_equal(stored_size(TEXT("row"), 0), 74 + 3);
    assert_int_equal(stored_size(TEXT(""), 0), 74);
}

TEST(any_flipped_bit_or_lost_tail_makes_an_entry_a_miss)
{
    for (size_t compress_bytes = 0; compress_bytes <= 1024; compress_bytes += 1024) {
        struct buffer entry = make_entry(REPETITIVE, compress_bytes);
        assert_int_equal(read_entry(buffer_text(&entry), NOW_US).value.kind, SHARED_PRESENT);
        for (size_t bit = 0; bit < 8 * entry.size; bit++) {
            unsigned char *byte = (unsigned char *)entry.data + bit / 8;
            assert_int_equal(read_entry((struct text){entry.data, bit / 8}, NOW_US).value.kind,
                             SHARED_NOTHING);
            *byte ^= (unsigned char)(1 << bit % 8);
            struct entry_op get = read_entry(buffer_text(&entry), NOW_US);
            assert_int_equal(get.value.kind, SHARED_NOTHING);
            assert_int_equal(get.version, bit / 8 < 60 ? 0 : 11);
            *byte ^= (unsigned char)(1 << bit % 8);
        }
        buffer_free(&entry);
    }
}

TEST(a_damaged_record_or_one_of_a_later_format_is_unknown)
{
    struct text reply = TEXT("*1\r\n*2\r\n$3\r\nlog\r\n*4\r\n"
                             "*2\r\n$3\r\n7-1\r\n*2\r\n$1\r\n2\r\n$1\r\nS\r\n"
                             "*2\r\n$3\r\n7-2\r\n*2\r\n$1\r\n1\r\n$3\r\nKey\r\n"
                             "*2\r\n$3\r\n7-3\r\n*4\r\n$1\r\n1\r\n$1\r\nS\r\n$0\r\n\r\n$0\r\n\r\n"
                             "*2\r\n$3\r\n7-4\r\n*2\r\n$1\r\n1\r\n"
                             "$17\r\nK\x09\0\0\0\0\0\0\0\xE8\x03\0\0\0key\r\n");
    struct follow_op follow = {0};
    assert_true(record_format_read_all(&follow, reply));
    assert_int_equal(follow.count, 4);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(follow.records[i].position.sequence, i + 1);
        assert_int_equal(follow.records[i].kind, i < 3 ? RECORD_UNKNOWN : RECORD_KEY);
    }
    assert_int_equal(follow.records[3].sender, 9);
    assert_int_equal(follow.records[3].window_ms, 1000);
    assert_text(follow.records[3].name, "key");
    blob_release(follow.storage);
}

TEST(an_error_is_shown_without_the_arguments_that_it_quotes)
{
    struct text error = TEXT("-ERR unknown command 'AUTH', with args beginning with: 'secret'\r\n");
    assert_string_equal(REDIS_ERROR_SHOW(reply_next(&error)), "ERR unknown command 'AUTH'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_age_is_rounded_up_and_one_from_the_future_is_a_miss),
        cmocka_unit_test(a_value_is_compressed_from_the_threshold_and_only_if_that_is_smaller),
        cmocka_unit_test(any_flipped_bit_or_lost_tail_makes_an_entry_a_miss),
        cmocka_unit_test(a_damaged_record_or_one_of_a_later_format_is_unknown),
        cmocka_unit_test(an_error_is_shown_without_the_arguments_that_it_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
