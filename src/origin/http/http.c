/* The origin that is an HTTP service: one GET a key, and what its status means. */
#include "origin/http/client.h"
#include "origin/http/target.h"
#include "origin/kind.h"

#include <assert.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct http_origin {
    int stop_fd; /* readable from the interruption on */
};

static bool create(struct origin *origin, struct error *error)
{
    const struct config *config = origin->config;
    const struct origin_config *own = origin->own;
    for (size_t i = 0; i < config->cache_count; i++) {
        const struct cache_config *cache = &config->caches[i];
        if (cache->origin == own && !http_target_check(cache, error))
            return FAIL(error, "%s:%d: the path of cache '%s' %s", config->file, cache->line,
                        cache->name, error->message);
    }
    if (own->ca_file && access(own->ca_file, R_OK) != 0)
        return FAIL(error, "%s:%d: cannot read the ca_file %s: %m", config->file, own->line,
                    own->ca_file);

    struct http_origin *http = malloc(sizeof *http);
    if (!http || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(http);
        return FAIL(error, "out of memory");
    }
    origin->state = http;
    http->stop_fd = eventfd(0, EFD_CLOEXEC);
    return http->stop_fd >= 0 || FAIL(error, "cannot prepare origin '%s': %m", own->name);
}

static void interrupt(struct origin *origin)
{
    const struct http_origin *http = origin->state;
    eventfd_write(http->stop_fd, 1);
}

static void destroy(struct origin *origin)
{
    struct http_origin *http = origin->state;
    if (!http)
        return;
    if (http->stop_fd >= 0)
        close(http->stop_fd);
    curl_global_cleanup();
    free(http);
}

static void close_connection(struct origin_connection *connection)
{
    http_client_destroy(connection->state);
}

static enum http_outcome get(struct origin_connection *connection, struct buffer *url,
                             int64_t max_bytes, struct http_response *response)
{
    const struct http_origin *http = connection->origin->state;
    if (!connection->state)
        connection->state = http_client_create(connection->origin->own, http->stop_fd);
    if (connection->state && buffer_string(url))
        return http_client_get(connection->state, url->data, (size_t)max_bytes, response);
    error_set(&response->error, "out of memory");
    return HTTP_UNREADABLE;
}

/* These speak of the service as a whole, whichever key was asked for. */
static bool is_unavailable(long status)
{
    return status == 429 || status == 502 || status == 503 || status == 504;
}

static void take_answer(struct batch *batch, const struct http_response *response)
{
    long status = response->status;
    if (status == 200 && (batch->loads->value = blob_copy(buffer_text(&response->body)))) {
        batch->loads->status = LOAD_FOUND;
    } else if (status == 200) {
        batch->status = BATCH_REJECTED;
        error_set(&batch->error, "out of memory");
    } else if (status != 404 && status != 410) {
        batch->status = is_unavailable(status) ? BATCH_UNREACHABLE : BATCH_REJECTED;
        batch->retry_after_ms = response->retry_after_ms;
        error_set(&batch->error, "the service answered with status %ld%s", status,
                  status / 100 == 3 ? "; redirects are not followed" : "");
    }
}

static void fetch(struct origin_connection *connection, struct batch *batch, struct buffer *url)
{
    int64_t max_bytes = batch->cache->max_value_bytes;
    struct http_response response = {0};
    enum http_outcome outcome = get(connection, url, max_bytes, &response);
    if (outcome == HTTP_ANSWERED) {
        take_answer(batch, &response);
    } else if (outcome == HTTP_TOO_LARGE) {
        origin_refuse(batch->loads, LOAD_FAILED,
                      "the value is larger than max_value (%" PRId64 " bytes)", max_bytes);
    } else {
        batch->error = response.error;
        batch->status = outcome == HTTP_TIMED_OUT     ? BATCH_TIMED_OUT
                        : outcome == HTTP_UNREACHABLE ? BATCH_UNREACHABLE
                                                      : BATCH_REJECTED;
    }
    buffer_free(&response.body);
}

static void load(struct origin_connection *connection, struct batch *batch)
{
    const struct cache_config *cache = batch->cache;
    origin_describe_plainly(batch, 1);
    assert(batch->count <= 1);
    struct key_params params;
    if (batch->count == 0 || !origin_admit(cache, batch->types, batch->loads, &params))
        return;
    struct buffer url = {0};
    if (http_target_write(&url, cache, &params))
        fetch(connection, batch, &url);
    else
        origin_refuse(batch->loads, LOAD_INVALID,
                      "a key of %s must not put . or .. in the path as a segment", cache->key);
    buffer_free(&url);
}

/* No key is known to exist, so it asks for the base URL, where most statuses prove little. */
static void inspect(struct origin_connection *connection, const struct log *findings)
{
    const struct origin_config *own = connection->origin->own;
    struct buffer url = {0};
    struct http_response response = {0};
    http_target_write_base(&url, &own->url);
    enum http_outcome outcome = get(connection, &url, 0, &response);
    bool is_refused = response.status == 401 || is_unavailable(response.status);
    if (outcome == HTTP_ANSWERED || outcome == HTTP_TOO_LARGE)
        log_write(findings, is_refused ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                  "origin %s: %s answers with status %ld", own->name, own->url.shown,
                  response.status);
    else
        log_write(findings, LOG_LEVEL_ERROR, "origin %s: %s", own->name, response.error.message);
    buffer_free(&response.body);
    buffer_free(&url);
}

const struct origin_kind_functions http_kind = {
    .create = create,
    .interrupt = interrupt,
    .destroy = destroy,
    .load = load,
    .close = close_connection,
    .inspect = inspect,
};
