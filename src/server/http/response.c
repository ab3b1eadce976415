#include "server/http/response.h"

#include "base/error.h"
#include "resp/write.h"

void http_response_begin(const struct http_response *response, const char *status)
{
    buffer_append(response->out, TEXT("HTTP/1.1 "));
    buffer_append(response->out, text_of(status));
    /* No other page may embed a response, and no cache may serve one without asking again. */
    buffer_append(response->out, TEXT("\r\nCache-Control: no-cache"
                                      "\r\nX-Content-Type-Options: nosniff"
                                      "\r\nCross-Origin-Resource-Policy: same-origin"));
}

void http_response_add_number(const struct http_response *response, struct text before,
                              int64_t number)
{
    char digits[RESP_HEAD_SIZE];
    char *end = resp_put_head(digits, ' ', number) - 2;
    buffer_append(response->out, before);
    buffer_append(response->out, (struct text){digits + 1, (size_t)(end - digits - 1)});
}

void http_response_end(const struct http_response *response, const char *type, struct text body)
{
    if (response->closes)
        buffer_append(response->out, TEXT("\r\nConnection: close"));
    if (type) {
        http_response_add_number(response, TEXT("\r\nContent-Length: "), (int64_t)body.size);
        buffer_append(response->out, TEXT("\r\nContent-Type: "));
        buffer_append(response->out, text_of(type));
    }
    buffer_append(response->out, TEXT("\r\n\r\n"));
    if (type && !response->is_head)
        buffer_append(response->out, body);
}

void http_respond(const struct http_response *response, const char *status, const char *type,
                  struct text body)
{
    http_response_begin(response, status);
    http_response_end(response, type, body);
}

void http_refuse(const struct http_response *response, const char *status, const char *format, ...)
{
    struct error cause;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&cause, format, arguments);
    va_end(arguments);
    size_t size = strlen(cause.message);
    cause.message[size] = '\n';
    http_respond(response, status, HTTP_TEXT, (struct text){cause.message, size + 1});
}
