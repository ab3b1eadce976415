/* Clients' requests: the first is parsed the same whole as in two pieces. */
#include "fuzz/fuzz.h"
#include "resp/request.h"

#include <assert.h>

enum {
    MAX_SIZE = 1 << 16
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct text input = {(const char *)data, size};
    struct resp_pipeline whole = {0}, pieces = {0};
    struct resp_progress progress = {0};
    enum resp_request_status status =
        resp_parse_pipeline(&whole, input, MAX_SIZE, &(struct resp_progress){0});
    enum resp_request_status again =
        resp_parse_pipeline(&pieces, (struct text){input.data, size / 2}, MAX_SIZE, &progress);
    if (again == RESP_REQUEST_UNFINISHED)
        again = resp_parse_pipeline(&pieces, input, MAX_SIZE, &progress);
    assert((status == RESP_REQUEST_READY) == (again == RESP_REQUEST_READY));

    if (status == RESP_REQUEST_READY) {
        const struct resp_request *a = whole.requests, *b = pieces.requests;
        assert(text_equal(a->raw, b->raw) && a->count == b->count);
        for (size_t i = 0; i < a->count; i++)
            assert(text_equal(a->words[i], b->words[i]));
    }
    resp_pipeline_free(&whole);
    resp_pipeline_free(&pieces);
    return 0;
}
