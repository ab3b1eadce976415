#include "origin/http/client.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

enum {
    /* An unwanted body is read up to here, to keep the connection. */
    MAX_DISCARDED_BYTES = 1 << 16,
    MAX_RETRY_AFTER_S = 86400,
};

struct http_client {
    const struct origin_config *origin;
    int stop_fd;
    CURLM *multi; /* holds the connection, and lets a request wait on `stop_fd` too */
    CURL *easy;
    struct curl_slist *headers;
    char cause[CURL_ERROR_SIZE];

    /* Of the request in progress. */
    struct http_response *response;
    size_t max_bytes, received_bytes;
};

static size_t receive(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct http_client *client = context;
    struct http_response *response = client->response;
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &response->status);
    bool is_wanted = response->status == 200;
    client->received_bytes += size;
    if (client->received_bytes > (is_wanted ? client->max_bytes : MAX_DISCARDED_BYTES))
        return CURL_WRITEFUNC_ERROR;
    if (is_wanted)
        buffer_append(&response->body, (struct text){data, size});
    return response->body.failed ? CURL_WRITEFUNC_ERROR : size;
}

#define SET(option, value) (curl_easy_setopt(client->easy, CURLOPT_##option, value) == CURLE_OK)

/* libcurl's own defaults verify TLS and follow no redirect. */
static bool configure(struct http_client *client)
{
    const struct origin_config *origin = client->origin;
    for (size_t i = 0; i < origin->headers.count; i++) {
        struct curl_slist *longer = curl_slist_append(client->headers, origin->headers.items[i]);
        if (!longer)
            return false;
        client->headers = longer;
    }
    return SET(PROTOCOLS_STR, "http,https") && SET(PATH_AS_IS, 1L) &&
           SET(PROXY, "") && /* whatever the environment says */
           SET(NOSIGNAL, 1L) &&
           SET(QUICK_EXIT, 1L) && /* or a timeout would wait for a name server that hangs */
           SET(TIMEOUT_MS, (long)origin->timeout_ms) && SET(TCP_KEEPALIVE, 1L) &&
           SET(ACCEPT_ENCODING, "") && SET(USERAGENT, "seawall/" SEAWALL_VERSION) &&
           SET(HTTPHEADER, client->headers) && SET(USERNAME, origin->url.user) &&
           SET(PASSWORD, origin->url.password) && SET(ERRORBUFFER, client->cause) &&
           SET(WRITEFUNCTION, receive) && SET(WRITEDATA, client) &&
           (!origin->ca_file || (SET(CAINFO, origin->ca_file) && SET(CAPATH, NULL)));
}

struct http_client *http_client_create(const struct origin_config *origin, int stop_fd)
{
    struct http_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->origin = origin;
    client->stop_fd = stop_fd;
    if ((client->multi = curl_multi_init()) && (client->easy = curl_easy_init()) &&
        configure(client))
        return client;
    http_client_destroy(client);
    return NULL;
}

void http_client_destroy(struct http_client *client)
{
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    curl_slist_free_all(client->headers);
    free(client);
}

static CURLcode transfer(struct http_client *client)
{
    struct curl_waitfd stop = {.fd = client->stop_fd, .events = CURL_WAIT_POLLIN};
    for (int running; curl_multi_perform(client->multi, &running) == CURLM_OK;) {
        const CURLMsg *done = curl_multi_info_read(client->multi, &(int){0});
        if (done)
            return done->data.result;
        if (curl_multi_poll(client->multi, &stop, 1, (int)client->origin->timeout_ms, NULL))
            break;
        if (stop.revents)
            return CURLE_ABORTED_BY_CALLBACK;
    }
    return CURLE_OUT_OF_MEMORY;
}

/* Lasts until the next call. */
static const char *header(struct http_client *client, const char *name)
{
    struct curl_header *found;
    return curl_easy_header(client->easy, name, 0, CURLH_HEADER, -1, &found) ? "" : found->value;
}

/* A date counts from the server's own Date, so that our clock need not agree with it. */
static int64_t retry_after_ms(struct http_client *client)
{
    const char *value = header(client, "Retry-After");
    int64_t seconds = strtoll(value, NULL, 10);
    if (value[strspn(value, "0123456789")]) {
        time_t until = curl_getdate(value, NULL), now = curl_getdate(header(client, "Date"), NULL);
        seconds = until - (now < 0 ? time(NULL) : now);
    }
    return CLAMP(seconds, 0, MAX_RETRY_AFTER_S) * 1000;
}

static enum http_outcome explain(struct http_client *client, CURLcode result, struct error *error)
{
    const struct origin_config *origin = client->origin;
    long sent_bytes = 0;
    curl_easy_getinfo(client->easy, CURLINFO_REQUEST_SIZE, &sent_bytes);
    if (result == CURLE_OPERATION_TIMEDOUT && sent_bytes > 0) {
        error_set(error, "the request timed out after %" PRId64 "ms", origin->timeout_ms);
        return HTTP_TIMED_OUT;
    }
    error_set(error, "no answer from %s: %s", origin->url.shown,
              *client->cause ? client->cause : curl_easy_strerror(result));
    return result == CURLE_BAD_CONTENT_ENCODING || result == CURLE_OUT_OF_MEMORY ? HTTP_UNREADABLE
                                                                                 : HTTP_UNREACHABLE;
}

enum http_outcome http_client_get(struct http_client *client, const char *url, size_t max_bytes,
                                  struct http_response *response)
{
    client->response = response;
    client->max_bytes = max_bytes;
    client->received_bytes = 0;
    client->cause[0] = '\0';
    CURLcode result = CURLE_OUT_OF_MEMORY;
    if (SET(URL, url) && curl_multi_add_handle(client->multi, client->easy) == CURLM_OK) {
        result = transfer(client);
        curl_multi_remove_handle(client->multi, client->easy);
    }
    if (response->body.failed)
        result = CURLE_OUT_OF_MEMORY;
    if (result != CURLE_OK && result != CURLE_WRITE_ERROR)
        return explain(client, result, &response->error);

    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &response->status);
    if (response->status == 429 || response->status == 503)
        response->retry_after_ms = retry_after_ms(client);
    return result != CURLE_OK && response->status == 200 ? HTTP_TOO_LARGE : HTTP_ANSWERED;
}
