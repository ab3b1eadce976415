/*
 * Parses what clients send: arrays of bulk strings, and inline commands. It changes no input, does
 * no I/O, and takes time linear in the input however that is cut into pieces.
 */
#pragma once

#include "base/buffer.h"

enum {
    RESP_MAX_INLINE_SIZE = 64 << 10,
    RESP_MAX_WORDS = 1 << 20,
    RESP_PIPELINE_REQUESTS = 32,
};

struct resp_request {
    struct text raw; /* as it was sent */
    const struct text *words;
    size_t count; /* 0 for a blank line or an empty array, which get no reply */
};

/* A run of requests, valid until the next parse or a change to the input. Starts as all zeros. */
struct resp_pipeline {
    struct resp_request requests[RESP_PIPELINE_REQUESTS];
    size_t count;
    const char *error; /* for RESP_REQUEST_MALFORMED */
    struct buffer words, unquoted;
};

/* How much of a connection's unfinished request has been checked. Starts as all zeros. */
struct resp_progress {
    size_t size;
    size_t words_left;
};

enum resp_request_status {
    RESP_REQUEST_READY,
    RESP_REQUEST_UNFINISHED,
    RESP_REQUEST_MALFORMED,
    RESP_REQUEST_TOO_LARGE,
    RESP_REQUEST_NO_MEMORY,
};

/*
 * Parses the first request of `input`, whose status it returns, and some of the whole ones that
 * follow. After RESP_REQUEST_UNFINISHED, call again with the same bytes and more. A request over
 * `max_size` is refused as soon as it says so.
 */
enum resp_request_status resp_parse_pipeline(struct resp_pipeline *pipeline, struct text input,
                                             size_t max_size, struct resp_progress *progress);

void resp_pipeline_free(struct resp_pipeline *pipeline);
