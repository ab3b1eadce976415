/* Redis's replies: the scanner finds the same end however they are cut, and so does the reader. */
#include "fuzz/fuzz.h"
#include "resp/reply.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct text input = {(const char *)data, size};
    struct reply_scanner whole = {.missing = 1}, pieces = {.missing = 1};
    enum reply_progress progress = reply_scan(&whole, input);
    enum reply_progress again = reply_scan(&pieces, (struct text){input.data, size / 2});
    if (again == REPLY_PARTIAL)
        again = reply_scan(&pieces, input);
    assert(progress == again);
    if (progress == REPLY_WHOLE)
        assert(whole.size == pieces.size &&
               reply_take(&(struct text){input.data, size}).size == whole.size);
    while (reply_next(&input).type)
        continue;
    return 0;
}
