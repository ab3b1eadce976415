/* The HTTP request parser: what it gives lies within the input, and no prefix of a request is one.
 */
#include "fuzz/fuzz.h"
#include "server/http/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = {(const char *)data, size}, plain;
    struct http_request request, again;
    char room[HTTP_MAX_HEAD_SIZE];
    if (size == 0 || http_request_parse(input, &request) != HTTP_WHOLE)
        return 0;
    assert(request.size <= size &&
           request.path.data + request.path.size < input.data + request.size);
    assert(http_request_parse((struct text){input.data, request.size - 1}, &again) == HTTP_PARTIAL);
    assert(!http_unescape(request.path, room, &plain) || plain.size <= request.path.size);
    return 0;
}
