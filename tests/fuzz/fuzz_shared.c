/* Entries and log records, as anyone may have left them in Redis. */
#include "fuzz/fuzz.h"
#include "redis/entry_format.h"
#include "redis/record_format.h"
#include "resp/reply.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct text input = {(const char *)data, size};
    struct entry_codec codec = {0};
    struct entry_op get = {.key = TEXT("k"), .spelling = TEXT("k"), .max_bytes = 1 << 16};
    entry_format_read(&codec, &get, input, 0, 1000000);
    assert(blob_text(get.value.bytes).size <= get.max_bytes);
    blob_release(get.value.bytes);
    entry_codec_free(&codec);

    struct reply_scanner scanner = {.missing = 1};
    struct follow_op follow = {0};
    if (reply_scan(&scanner, input) == REPLY_WHOLE &&
        record_format_read_all(&follow, (struct text){input.data, scanner.size})) {
        for (size_t i = 0; i < follow.count; i++)
            assert(follow.records[i].name.size < size);
    }
    blob_release(follow.storage);
    return 0;
}
