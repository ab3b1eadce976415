#include "resp/request.h"

#include "resp/inline.h"

enum {
    USUAL_WORDS = 1024, /* room that is kept between parses */
    MAX_DIGITS = 18,
};

struct parser {
    struct resp_pipeline *pipeline;
    const char *start, *at, *end; /* the request, the next byte, and the end of the input */
    size_t max_size;
    struct text *words; /* where this request's words go, if they fit */
    size_t room;
};

static enum resp_request_status malformed(struct parser *parser, const char *cause)
{
    parser->pipeline->error = cause;
    return RESP_REQUEST_MALFORMED;
}

/* Reads digits and CRLF at `*cursor`, and moves it past them if they are all there. */
static inline enum resp_request_status read_length(struct parser *parser, const char **cursor,
                                                   size_t *length)
{
    const char *first = *cursor, *at = first, *end = parser->end;
    size_t sum = 0;
    for (; at < end && (unsigned char)(*at - '0') < 10; at++)
        sum = sum * 10 + (size_t)(*at - '0');
    if (at - first > MAX_DIGITS)
        return malformed(parser, "invalid length");
    if (end - at < 2)
        return RESP_REQUEST_UNFINISHED;
    /* Redis would close a shared connection for a leading zero. */
    if (at == first || (*first == '0' && at - first > 1) || memcmp(at, "\r\n", 2) != 0)
        return malformed(parser, "invalid length");
    *length = sum;
    *cursor = at + 2;
    return RESP_REQUEST_READY;
}

static inline enum resp_request_status read_bulk(struct parser *parser, struct text *word)
{
    const char *at = parser->at;
    if (at == parser->end)
        return RESP_REQUEST_UNFINISHED;
    if (*at++ != '$')
        return malformed(parser, "expected '$'");
    size_t size;
    enum resp_request_status status = read_length(parser, &at, &size);
    if (status != RESP_REQUEST_READY)
        return status;
    if ((size_t)(at - parser->start) + size + 2 > parser->max_size)
        return RESP_REQUEST_TOO_LARGE;
    if ((size_t)(parser->end - at) < size + 2)
        return RESP_REQUEST_UNFINISHED;
    if (memcmp(at + size, "\r\n", 2) != 0)
        return malformed(parser, "a string is longer than its length");
    *word = (struct text){at, size};
    parser->at = at + size + 2;
    return RESP_REQUEST_READY;
}

/* Reads `count` strings, and keeps those that there is room for. */
static inline enum resp_request_status read_bulks(struct parser *parser, size_t count,
                                                  struct resp_progress *progress)
{
    for (size_t i = 0; i < count; i++) {
        struct text word;
        enum resp_request_status status = read_bulk(parser, &word);
        if (status != RESP_REQUEST_READY) {
            *progress = (struct resp_progress){(size_t)(parser->at - parser->start), count - i};
            return status;
        }
        if (i < parser->room)
            parser->words[i] = word;
    }
    return RESP_REQUEST_READY;
}

static inline enum resp_request_status read_array(struct parser *parser, size_t *count,
                                                  struct resp_progress *progress)
{
    bool negative = ++parser->at < parser->end && *parser->at == '-';
    parser->at += negative;
    enum resp_request_status status = read_length(parser, &parser->at, count);
    if (status != RESP_REQUEST_READY)
        return status;
    if (negative)
        *count = 0;
    if (*count > RESP_MAX_WORDS)
        return malformed(parser, "a request has more than 1048576 words");
    return read_bulks(parser, *count, progress);
}

static enum resp_request_status read_line(struct parser *parser, size_t *count,
                                          struct resp_progress *progress)
{
    size_t limit = MIN(parser->max_size, RESP_MAX_INLINE_SIZE);
    size_t size = MIN((size_t)(parser->end - parser->start), limit);
    const char *newline = memchr(parser->start + progress->size, '\n', size - progress->size);
    if (!newline) {
        progress->size = size;
        if (size < limit)
            return RESP_REQUEST_UNFINISHED;
        return limit == parser->max_size ? RESP_REQUEST_TOO_LARGE
                                         : malformed(parser, "an inline request is over 64 KB");
    }
    parser->at = newline + 1;

    /* Earlier words point into `unquoted`, so it may grow only for a pipeline's first request. */
    struct buffer *unquoted = &parser->pipeline->unquoted;
    struct text line = {parser->start, (size_t)(newline - parser->start)};
    if (unquoted->size + line.size > RESP_MAX_INLINE_SIZE ||
        !buffer_reserve(unquoted, RESP_MAX_INLINE_SIZE - unquoted->size))
        return RESP_REQUEST_NO_MEMORY;
    if (!resp_split_inline(line, unquoted, parser->words, parser->room, count))
        return malformed(parser, "unbalanced quotes in request");
    return RESP_REQUEST_READY;
}

/* Reads requests until one is not whole or does not fit, and gives that one's status and count. */
static enum resp_request_status read_requests(struct parser *parser, size_t *count,
                                              struct resp_progress *progress)
{
    struct resp_pipeline *pipeline = parser->pipeline;
    pipeline->unquoted.size = 0;
    parser->words = (struct text *)(void *)pipeline->words.data;
    parser->room = pipeline->words.capacity / sizeof(struct text);
    while (parser->start < parser->end && pipeline->count < RESP_PIPELINE_REQUESTS) {
        parser->at = parser->start;
        enum resp_request_status status = *parser->at == '*' ? read_array(parser, count, progress)
                                                             : read_line(parser, count, progress);
        if (status != RESP_REQUEST_READY || *count > parser->room)
            return status;
        struct text raw = {parser->start, (size_t)(parser->at - parser->start)};
        pipeline->requests[pipeline->count++] = (struct resp_request){raw, parser->words, *count};
        parser->words += *count;
        parser->room -= *count;
        parser->start = parser->at;
        *progress = (struct resp_progress){0};
    }
    return RESP_REQUEST_UNFINISHED;
}

enum resp_request_status resp_parse_pipeline(struct resp_pipeline *pipeline, struct text input,
                                             size_t max_size, struct resp_progress *progress)
{
    struct parser parser = {pipeline, input.data, input.data, input.data + input.size,
                            max_size, NULL,       0};
    pipeline->count = 0;
    if (progress->words_left > 0) {
        /* Words are collected only once all are there, in one more pass. */
        parser.at += progress->size;
        enum resp_request_status status = read_bulks(&parser, progress->words_left, progress);
        if (status != RESP_REQUEST_READY)
            return status;
    }

    if (pipeline->words.capacity > sizeof(struct text) * USUAL_WORDS * 64)
        buffer_free(&pipeline->words);
    for (size_t count = USUAL_WORDS;;) {
        if (!buffer_reserve(&pipeline->words, count * sizeof(struct text)))
            return RESP_REQUEST_NO_MEMORY;
        enum resp_request_status status = read_requests(&parser, &count, progress);
        if (pipeline->count > 0) {
            *progress = (struct resp_progress){0};
            return RESP_REQUEST_READY;
        }
        if (status != RESP_REQUEST_READY)
            return status;
    }
}

void resp_pipeline_free(struct resp_pipeline *pipeline)
{
    buffer_free(&pipeline->words);
    buffer_free(&pipeline->unquoted);
}
