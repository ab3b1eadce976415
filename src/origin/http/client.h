/* One kept-alive connection to an HTTP origin, on libcurl. For one thread at a time. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"

struct http_client;

enum http_outcome {
    HTTP_ANSWERED,
    HTTP_TOO_LARGE,
    HTTP_UNREADABLE, /* the fault may be this one resource's */
    HTTP_TIMED_OUT,
    HTTP_UNREACHABLE,
};

struct http_response {
    long status;
    struct buffer body; /* decompressed, and only of a 200; the caller frees it */
    int64_t retry_after_ms;
    struct error error; /* unless HTTP_ANSWERED or HTTP_TOO_LARGE */
};

/* Requests end at once when `stop_fd` is readable. NULL when memory runs out. */
struct http_client *http_client_create(const struct origin_config *origin, int stop_fd);
void http_client_destroy(struct http_client *client);

/* Returns within the origin's timeout. `response` starts as zeros. */
enum http_outcome http_client_get(struct http_client *client, const char *url, size_t max_bytes,
                                  struct http_response *response);
