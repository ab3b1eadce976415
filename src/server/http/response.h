/* Writes HTTP responses: the status, then any headers, then the end with the body. */
#pragma once

#include "base/buffer.h"

#define HTTP_JSON "application/json"
#define HTTP_TEXT "text/plain; charset=utf-8"

struct http_response {
    struct buffer *out;
    bool is_head; /* it says all that a GET would, but has no body */
    bool closes;
};

/* `status` is as in "404 Not Found". */
void http_response_begin(const struct http_response *response, const char *status);

/* With no `type`, there is no body at all. */
void http_response_end(const struct http_response *response, const char *type, struct text body);

void http_respond(const struct http_response *response, const char *status, const char *type,
                  struct text body);

/* The body is the message and a line break. */
void http_refuse(const struct http_response *response, const char *status, const char *format, ...)
    PRINTF_LIKE(3);

/* Adds what comes before a number, and the number. */
void http_response_add_number(const struct http_response *response, struct text before,
                              int64_t number);
