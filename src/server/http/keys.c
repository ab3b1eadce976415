/* Reading, invalidating and explaining a key over HTTP. */
#include "server/http/http.h"

#include "base/hash.h"
#include "core/explanation.h"
#include "origin/json.h"
#include "server/client.h"
#include "server/task.h"

#include <stdlib.h>

struct key_task {
    struct task task;
    struct text if_none_match;
    char bytes[];
};

static void write_failure(const struct http_response *response, const struct answer *answer)
{
    const char *status = answer->status == ANSWER_OVERLOADED    ? "429 Too Many Requests"
                         : answer->status == ANSWER_UNAVAILABLE ? "503 Service Unavailable"
                                                                : "400 Bad Request";
    http_refuse(response, status, "%s %.*s", answer_error_name(answer->status),
                (int)answer->value.size, answer->value.data);
}

/* RFC 9211. A value that stands in for a failed load was not a hit. */
static void add_cache_status(const struct http_response *response, const struct answer *answer)
{
    bool is_hit = answer->source != SOURCE_ORIGIN && answer->source != SOURCE_FALLBACK;
    http_response_add_number(response, TEXT("\r\nAge: "), MAX(answer->age_ms, 0) / 1000);
    buffer_append(response->out, TEXT("\r\nCache-Status: Seawall; "));
    buffer_append(response->out, answer->stale ? TEXT("fwd=stale")
                                 : is_hit      ? TEXT("hit")
                                               : TEXT("fwd=uri-miss"));
    if (answer->ttl_ms != TIME_NEVER)
        http_response_add_number(response, TEXT("; ttl="), answer->ttl_ms / 1000);
    buffer_append(response->out, TEXT("; detail="));
    buffer_append(response->out, text_of(answer_source_name(answer->source)));
}

static void write_value(const struct http_response *response, const struct answer *answer,
                        struct text if_none_match)
{
    if (answer->status == ANSWER_ABSENT) {
        http_response_begin(response, "404 Not Found");
        add_cache_status(response, answer);
        http_response_end(response, HTTP_TEXT, TEXT("there is no such row\n"));
        return;
    }
    char tag[] = "\"0123456789abcdef\"";
    uint64_t hash = hash_text(answer->value, 0);
    for (size_t i = 16; i > 0; i--, hash >>= 4)
        tag[i] = "0123456789abcdef"[hash & 15];
    bool is_known = if_none_match.size > 0 &&
                    (text_is(if_none_match, "*") ||
                     memmem(if_none_match.data, if_none_match.size, tag, sizeof tag - 1));

    http_response_begin(response, is_known ? "304 Not Modified" : "200 OK");
    add_cache_status(response, answer);
    buffer_append(response->out, TEXT("\r\nETag: "));
    buffer_append(response->out, (struct text){tag, sizeof tag - 1});
    const char *type = answer->is_row ? HTTP_JSON : "application/octet-stream";
    http_response_end(response, is_known ? NULL : type, answer->value);
}

static void write_explanation(const struct http_response *response, struct text fields)
{
    struct buffer json = {0};
    for (struct explanation_field field; explanation_next(&fields, &field);) {
        buffer_printf(&json, "%c\"%s\":", json.size ? ',' : '{', field.name);
        if (field.text)
            json_write_string(&json, text_of(field.text));
        else
            buffer_printf(&json, "%lld", (long long)field.number);
    }
    buffer_append_byte(&json, '}');
    response->out->failed |= json.failed;
    http_respond(response, "200 OK", HTTP_JSON, buffer_text(&json));
    buffer_free(&json);
}

static void write_answer(struct task *task, struct buffer *out)
{
    const struct request *request = &task->errand.request;
    struct http_response response = http_response_of(task->client, out);
    if (request->answer.status != ANSWER_OK && request->answer.status != ANSWER_ABSENT) {
        write_failure(&response, &request->answer);
    } else if (request->kind == REQUEST_READ) {
        write_value(&response, &request->answer,
                    CONTAINER_OF(task, struct key_task, task)->if_none_match);
    } else if (request->kind == REQUEST_EXPLAIN) {
        write_explanation(&response, request->answer.value);
    } else {
        http_respond(&response, "204 No Content", NULL, TEXT(""));
    }
}

static void destroy(struct task *task)
{
    blob_release(task->errand.request.storage);
    free(CONTAINER_OF(task, struct key_task, task));
}

static void ask_engine(const struct http_call *call, enum request_kind kind)
{
    struct text key = call->rest, tags = call->request->if_none_match;
    struct key_task *own = calloc(1, sizeof *own + key.size + tags.size);
    if (!own) {
        http_refuse(&call->response, "429 Too Many Requests", "OVERLOADED out of memory");
        return;
    }
    key.data = memcpy(own->bytes, key.data, key.size);
    if (tags.size > 0)
        own->if_none_match =
            (struct text){memcpy(own->bytes + key.size, tags.data, tags.size), tags.size};
    own->task = (struct task){
        .errand.request = {.kind = kind, .key = key}, .write = write_answer, .destroy = destroy};
    task_begin(&own->task, call->client, &call->client->session.replies);
    worker_send(call->client->worker, &own->task.errand);
}

void http_get_key(const struct http_call *call)
{
    struct worker *worker = call->client->worker;
    if (session_is_throttled(call->client)) {
        http_refuse(&call->response, "429 Too Many Requests",
                    "OVERLOADED this client is over its client_rate");
        return;
    }
    struct answer answer;
    if (worker_find(worker, call->rest, hit_hash(worker->reader, call->rest), &answer))
        write_value(&call->response, &answer, call->request->if_none_match);
    else
        ask_engine(call, REQUEST_READ);
}

void http_delete_key(const struct http_call *call)
{
    ask_engine(call, REQUEST_INVALIDATE);
}

void http_explain_key(const struct http_call *call)
{
    ask_engine(call, REQUEST_EXPLAIN);
}
