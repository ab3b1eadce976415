/*
 * Stored formats, as anyone may have left them: entries, log records, a feed's checkpoint, a
 * filter's bits and the list of hot keys. The same bytes are also written in each and read back.
 */
#include "base/hash.h"
#include "core/bloom.h"
#include "core/checkpoint.h"
#include "engine/hot_file.h"
#include "fuzz/fuzz.h"
#include "redis/bytes.h"
#include "redis/entry_format.h"
#include "redis/record_format.h"
#include "resp/reply.h"

/* As docs/redis.md lays an entry out. */
enum {
    AT_KEPT_UNTIL = 50,
    AT_HEADER_SUM = 56,
    AT_BODY = 60,
    SUM_SIZE = 8,
    MAX_BYTES = 1 << 16,
};

/* Sets the checksums, which would otherwise stop every mutation. */
static void seal(char *entry, size_t size)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < AT_HEADER_SUM / 4; i++)
        sum += bytes_get(entry + 4 * i, 4) * (2 * i + 1);
    bytes_put(entry + AT_HEADER_SUM, 4, sum);
    struct text covered = {entry + AT_BODY + SUM_SIZE, size - AT_BODY - SUM_SIZE};
    bytes_put(entry + AT_BODY, SUM_SIZE, hash_text(covered, hash_text(TEXT("k"), 0)));
}

static struct shared_value read_entry(struct entry_codec *codec, struct text entry)
{
    struct entry_op get = {.spelling = TEXT("k"), .max_bytes = MAX_BYTES};
    assert(entry_format_read(codec, &get, entry, 0, 1000000));
    assert(blob_text(get.value.bytes).size <= MAX_BYTES);
    return get.value;
}

static void try_entries(struct text input)
{
    static struct entry_codec codec;
    struct blob *copy = blob_copy(input);
    blob_release(read_entry(&codec, input).bytes);

    struct buffer argument = {0};
    struct entry_op fill = {.spelling = TEXT("k"),
                            .compress_bytes = 64,
                            .value = {SHARED_PRESENT, copy, (int64_t)input.size}};
    entry_format_write_body(&codec, &fill, &argument);
    struct text written = buffer_text(&argument), entry = reply_next(&written).text;
    char *header = argument.data + (entry.data - argument.data);
    bytes_put(header, 2, 0x01F5);
    bytes_put(header + AT_KEPT_UNTIL, 6, 2000);
    seal(header, entry.size);
    struct shared_value value = read_entry(&codec, entry);
    assert(input.size > MAX_BYTES ||
           (value.kind == SHARED_PRESENT && value.life_ms == fill.value.life_ms &&
            text_equal(blob_text(value.bytes), input)));
    blob_release(value.bytes);
    buffer_free(&argument);

    if (input.size >= AT_BODY + SUM_SIZE) {
        seal(copy->data, copy->size);
        blob_release(read_entry(&codec, blob_text(copy)).bytes);
    }
    blob_release(copy);
}

static void try_records(struct text input)
{
    struct reply_scanner scanner = {.missing = 1};
    struct follow_op follow = {0};
    if (reply_scan(&scanner, input) == REPLY_WHOLE &&
        record_format_read_all(&follow, (struct text){input.data, scanner.size})) {
        for (size_t i = 0; i < follow.count; i++)
            assert(fuzz_lies_in(follow.records[i].name, blob_text(follow.storage)));
    }
    blob_release(follow.storage);

    struct buffer reply = {0};
    struct log_record record = {.kind = input.size % 2 ? RECORD_KEY : RECORD_CLEAR,
                                .sender = hash_text(input, 0),
                                .name = input,
                                .window_ms = (int64_t)input.size};
    buffer_append(&reply, TEXT("*1\r\n*2\r\n+log\r\n*1\r\n*2\r\n+1-2\r\n*2\r\n+1\r\n"));
    record_format_write(&record, &reply);
    assert(record_format_read_all(&follow, buffer_text(&reply)) && follow.count == 1);
    assert(follow.records->kind == record.kind && follow.records->sender == record.sender &&
           follow.records->window_ms == record.window_ms &&
           text_equal(follow.records->name, input));
    blob_release(follow.storage);
    buffer_free(&reply);
}

static void try_checkpoints(struct text input)
{
    uint64_t fingerprint = hash_text(input, 0);
    struct blob *found = blob_copy(input), *made = checkpoint_create(&fingerprint, 1, input);
    checkpoint_covers(found, 0);
    assert(fuzz_lies_in(checkpoint_position(found), blob_text(found)));
    assert(checkpoint_covers(made, fingerprint) && !checkpoint_covers(made, ~fingerprint) &&
           text_equal(checkpoint_position(made), input));
    blob_release(found);
    blob_release(made);
}

/* Whatever bits another node sends, a key that was added is still there. */
static void try_filter(struct text input)
{
    struct bloom_shape shape = {0, fuzz_take_byte(&input) % (BLOOM_MAX_BITS_PER_KEY + 1)};
    shape.lines = (uint32_t)(input.size / BLOOM_LINE_BYTES);
    if (shape.lines == 0)
        return;
    size_t size = sizeof(struct bloom) + bloom_bits_bytes(shape);
    struct bloom *bloom = memset(aligned_alloc(BLOOM_LINE_BYTES, size), 0, size);
    bloom->shape = shape;
    bloom_add(bloom, bloom_hash(input));
    bloom_merge(bloom, 0, (struct text){input.data, bloom_bits_bytes(shape)});
    assert(bloom_may_have(bloom, bloom_hash(input)));
    free(bloom);
}

static void try_hot_keys(struct text input)
{
    struct buffer written = {0};
    struct text rest = input, key;
    for (uint64_t fingerprint; hot_file_next(&rest, &fingerprint, &key);)
        hot_file_append(&written, fingerprint, key);
    assert(text_equal(buffer_text(&written), (struct text){input.data, input.size - rest.size}));
    buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = fuzz_input(data, size);
    try_entries(input);
    try_records(input);
    try_checkpoints(input);
    try_filter(input);
    try_hot_keys(input);
    return 0;
}
