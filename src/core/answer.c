#include "core/answer.h"

#include "core/join.h"
#include "core/node.h"

const char *answer_source_name(enum answer_source source)
{
    static const char *const names[] = {
        [SOURCE_MEMORY] = "memory",     [SOURCE_REDIS] = "redis",   [SOURCE_ORIGIN] = "origin",
        [SOURCE_FALLBACK] = "fallback", [SOURCE_FILTER] = "filter",
    };
    return names[source];
}

const char *answer_error_name(enum answer_status status)
{
    return status == ANSWER_OVERLOADED    ? "OVERLOADED"
           : status == ANSWER_UNAVAILABLE ? "UNAVAILABLE"
                                          : "INVALIDKEY";
}

static void expire(struct timer *timer)
{
    struct cache *cache = CONTAINER_OF(timer, struct cache, deadline_timer);
    struct request *request;
    while ((request = LIST_FRONT(&cache->requests, struct request, deadline_link))) {
        if (request->deadline_ms > cache->core->now_ms) {
            timer_set(&cache->core->timers, timer, request->deadline_ms);
            return;
        }
        if (request->flight)
            join_expire(request->flight, request);
        else
            answer_failure(cache, request, ANSWER_UNAVAILABLE,
                           "Redis did not take the invalidation in time; send it again");
    }
}

void answer_init(struct cache *cache)
{
    list_init(&cache->requests);
    cache->deadline_timer.fire = expire;
}

void answer_later(struct cache *cache, struct request *request, struct list *waiting)
{
    int64_t deadline_ms = time_add(cache->core->now_ms, cache->config->deadline_ms);
    request->deadline_ms = MIN(request->deadline_ms, deadline_ms);
    list_append(waiting, &request->link);
    /* Requests fall due in the order in which they came, but for just after a reload. */
    struct list *before = cache->requests.previous;
    while (before != &cache->requests &&
           CONTAINER_OF(before, struct request, deadline_link)->deadline_ms > request->deadline_ms)
        before = before->previous;
    list_prepend(before, &request->deadline_link);
    timer_advance(&cache->core->timers, &cache->deadline_timer, request->deadline_ms);
}

void answer_give(struct request *request, struct answer answer, struct blob *storage)
{
    list_remove(&request->link);
    list_remove(&request->deadline_link);
    request->answer = answer;
    request->storage = blob_retain(storage);
    request->done(request);
}

void answer_error(struct cache *cache, struct request *request, enum answer_status status,
                  struct blob *cause)
{
    if (cache) {
        cache->metrics.invalid_keys += status == ANSWER_INVALID_KEY;
        cache->metrics.overloaded_reads += status == ANSWER_OVERLOADED;
        cache->metrics.unavailable_reads += status == ANSWER_UNAVAILABLE;
    }
    struct text message = cause ? blob_text(cause) : TEXT("out of memory");
    answer_give(request, (struct answer){.status = status, .value = message}, cause);
}

void answer_failure(struct cache *cache, struct request *request, enum answer_status status,
                    const char *message)
{
    struct blob *cause = blob_copy(text_of(message));
    answer_error(cache, request, status, cause);
    blob_release(cause);
}

void answer_degraded(struct cache *cache, const struct name *name, struct request *request,
                     enum answer_status status, struct blob *cause)
{
    bool is_read = request->kind == REQUEST_READ;
    const struct store_entry *entry = is_read ? memory_find(cache, name) : NULL;
    const char *fallback = is_read ? cache->config->fallback : NULL;
    struct blob *value = NULL;
    struct answer answer;

    if (entry && memory_may_serve_stale(cache, store_stamp(entry)) &&
        (value = blob_copy(store_value(entry)))) {
        answer =
            stamp_answer(store_stamp(entry), blob_text(value), SOURCE_MEMORY, cache->core->now_ms);
        answer.stale = true;
        store_touch(entry);
        cache->metrics.stale_answers++;
    } else if (fallback && !cache_is_strict(cache) && (value = blob_copy(text_of(fallback)))) {
        answer = (struct answer){.source = SOURCE_FALLBACK, .value = blob_text(value)};
        cache->metrics.fallback_answers++;
    } else {
        answer_error(cache, request, status, cause);
        return;
    }
    answer_give(request, answer, value);
    blob_release(value);
}
