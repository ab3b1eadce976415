#include "insight/webhook.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/list.h"
#include "base/thread.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_UNSENT = 1024,
    ATTEMPTS = 6,
    FIRST_PAUSE_MS = 500, /* it doubles */
    TIMEOUT_MS = 10000,
};

struct message {
    struct list link;
    const char *json;
    char url[];
};

struct webhook {
    struct log log;
    CURLM *multi; /* its thread's, except to wake it */
    struct curl_slist *headers;
    pthread_t thread;
    _Atomic bool stopping;

    pthread_mutex_t lock; /* guards what follows */
    struct list unsent;
    size_t unsent_count;
};

static size_t discard(char *data, size_t one, size_t size, void *context)
{
    (void)data, (void)one, (void)context;
    return size;
}

static CURLcode transfer(struct webhook *webhook, CURL *easy)
{
    CURLcode result = CURLE_ABORTED_BY_CALLBACK;
    int running;
    if (curl_multi_add_handle(webhook->multi, easy) != CURLM_OK)
        return CURLE_OUT_OF_MEMORY;
    while (!webhook->stopping && curl_multi_perform(webhook->multi, &running) == CURLM_OK) {
        const CURLMsg *done = curl_multi_info_read(webhook->multi, &(int){0});
        if (done) {
            result = done->data.result;
            break;
        }
        curl_multi_poll(webhook->multi, NULL, 0, TIMEOUT_MS, NULL);
    }
    curl_multi_remove_handle(webhook->multi, easy);
    return result;
}

#define SET(option, value) (curl_easy_setopt(easy, CURLOPT_##option, value) == CURLE_OK)

/* The cause is libcurl's general one, since its detailed one may quote the URL. */
static bool attempt(struct webhook *webhook, const struct message *message, struct error *error)
{
    CURL *easy = curl_easy_init();
    CURLcode result = CURLE_OUT_OF_MEMORY;
    long status = 0;
    if (easy && SET(URL, &message->url[0]) && SET(PROTOCOLS_STR, "http,https") && SET(PROXY, "") &&
        SET(NOSIGNAL, 1L) && SET(QUICK_EXIT, 1L) && SET(TIMEOUT_MS, (long)TIMEOUT_MS) &&
        SET(USERAGENT, "seawall/" SEAWALL_VERSION) && SET(HTTPHEADER, webhook->headers) &&
        SET(POSTFIELDS, message->json) && SET(WRITEFUNCTION, discard)) {
        result = transfer(webhook, easy);
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    }
    curl_easy_cleanup(easy);
    if (status > 0)
        return status / 100 == 2 || FAIL(error, "it answered with status %ld", status);
    return FAIL(error, "%s", curl_easy_strerror(result));
}

static void pause_for(struct webhook *webhook, int pause_ms)
{
    int64_t end_ms = clock_now_ms() + pause_ms, left_ms;
    while (!webhook->stopping && (left_ms = end_ms - clock_now_ms()) > 0)
        curl_multi_poll(webhook->multi, NULL, 0, (int)left_ms, NULL);
}

static void deliver(struct webhook *webhook, const struct message *message)
{
    struct error error;
    for (int failures = 0; !attempt(webhook, message, &error) && !webhook->stopping; failures++) {
        bool is_last = failures + 1 == ATTEMPTS;
        if (failures == 0 || is_last)
            log_write(&webhook->log, LOG_LEVEL_WARNING, "the webhook did not take an alert, %s: %s",
                      is_last ? "which is lost" : "which will be sent again", error.message);
        if (is_last)
            return;
        pause_for(webhook, FIRST_PAUSE_MS << failures);
    }
}

static struct message *take_message(struct webhook *webhook)
{
    pthread_mutex_lock(&webhook->lock);
    struct message *message = LIST_FRONT(&webhook->unsent, struct message, link);
    if (message) {
        list_remove(&message->link);
        webhook->unsent_count--;
    }
    pthread_mutex_unlock(&webhook->lock);
    return message;
}

static void *run(void *argument)
{
    struct webhook *webhook = argument;
    while (!webhook->stopping) {
        struct message *message = take_message(webhook);
        if (message)
            deliver(webhook, message);
        else
            curl_multi_poll(webhook->multi, NULL, 0, TIMEOUT_MS, NULL);
        free(message);
    }
    return NULL;
}

void webhook_post(struct webhook *webhook, const char *url, const char *json)
{
    size_t url_size = strlen(url) + 1, json_size = strlen(json) + 1;
    struct message *message = NULL;
    pthread_mutex_lock(&webhook->lock);
    if (webhook->unsent_count < MAX_UNSENT)
        message = malloc(sizeof *message + url_size + json_size);
    if (message) {
        message->json = memcpy(mempcpy(message->url, url, url_size), json, json_size);
        list_append(&webhook->unsent, &message->link);
        webhook->unsent_count++;
    }
    pthread_mutex_unlock(&webhook->lock);
    if (message)
        curl_multi_wakeup(webhook->multi);
    else
        log_write(&webhook->log, LOG_LEVEL_WARNING,
                  "the webhook is too far behind; an alert is lost");
}

static void destroy(struct webhook *webhook)
{
    LIST_EACH(message, &webhook->unsent, struct message, link)
        free(message);
    curl_multi_cleanup(webhook->multi);
    curl_slist_free_all(webhook->headers);
    curl_global_cleanup();
    free(webhook);
}

struct webhook *webhook_start(const struct log *log)
{
    struct webhook *webhook = malloc(sizeof *webhook);
    if (!webhook || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(webhook);
        return NULL;
    }
    *webhook = (struct webhook){
        .log = *log,
        .multi = curl_multi_init(),
        .headers = curl_slist_append(NULL, "Content-Type: application/json"),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    list_init(&webhook->unsent);
    if (webhook->multi && webhook->headers &&
        thread_start(&webhook->thread, "sw-webhook", run, webhook))
        return webhook;
    destroy(webhook);
    return NULL;
}

void webhook_stop(struct webhook *webhook)
{
    if (!webhook)
        return;
    webhook->stopping = true;
    curl_multi_wakeup(webhook->multi);
    pthread_join(webhook->thread, NULL);
    destroy(webhook);
}
