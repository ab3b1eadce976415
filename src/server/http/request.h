/*
 * Reads the head of an HTTP/1 request in place. Nothing here takes a body, so a request that has
 * one is refused; that leaves no doubt about where the next begins.
 */
#pragma once

#include "base/buffer.h"

enum {
    HTTP_MAX_HEAD_SIZE = 16 << 10
};

/* A header that is not there has no data. */
struct http_request {
    size_t size;
    struct text method, path; /* the path is still escaped, and without its query */
    struct text host, origin, fetch_site, authorization, if_none_match;
    bool closes; /* the connection ends after it */
};

enum http_progress {
    HTTP_WHOLE,
    HTTP_PARTIAL,
    HTTP_MALFORMED,
    HTTP_TOO_LARGE,
    HTTP_HAS_BODY,
};

enum http_progress http_request_parse(struct text input, struct http_request *request);

/* Undoes percent escapes into `room`, which is as large as `escaped`. Fails on a broken one. */
bool http_unescape(struct text escaped, char *room, struct text *plain);
