/* Clients' requests: parsed the same whole as in two pieces, and again once written back. */
#include "fuzz/fuzz.h"
#include "resp/request.h"
#include "resp/write.h"

enum {
    MAX_SIZE = 1 << 16
};

static void check_same_words(const struct resp_request *a, const struct resp_request *b)
{
    assert(a->count == b->count);
    for (size_t i = 0; i < a->count; i++)
        assert(text_equal(a->words[i], b->words[i]));
}

static void write_and_parse(const struct resp_request *request)
{
    struct buffer written = {0};
    struct resp_pipeline again = {0};
    resp_write_array(&written, request->count);
    for (size_t i = 0; i < request->count; i++)
        resp_write_bulk(&written, request->words[i]);
    assert(resp_parse_pipeline(&again, buffer_text(&written), written.size,
                               &(struct resp_progress){0}) == RESP_REQUEST_READY);
    assert(again.count == 1 && again.requests->raw.size == written.size);
    check_same_words(request, again.requests);
    resp_pipeline_free(&again);
    buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct text input = fuzz_input(data, size), piece = {input.data, 1 + data[size - 1] % size};
    struct resp_pipeline whole = {0}, pieces = {0};
    struct resp_progress progress = {0};
    enum resp_request_status status =
        resp_parse_pipeline(&whole, input, MAX_SIZE, &(struct resp_progress){0});
    enum resp_request_status again = resp_parse_pipeline(&pieces, piece, MAX_SIZE, &progress);
    if (again == RESP_REQUEST_UNFINISHED)
        again = resp_parse_pipeline(&pieces, input, MAX_SIZE, &progress);
    assert((status == RESP_REQUEST_READY) == (again == RESP_REQUEST_READY));

    for (size_t i = 0; status == RESP_REQUEST_READY && i < whole.count; i++) {
        const struct resp_request *request = &whole.requests[i];
        assert(text_equal(request->raw, fuzz_take(&input, request->raw.size)));
        if (i < pieces.count)
            check_same_words(request, &pieces.requests[i]);
        write_and_parse(request);
    }
    resp_pipeline_free(&whole);
    resp_pipeline_free(&pieces);
    return 0;
}
