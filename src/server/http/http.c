#include "server/http/http.h"

#include "server/asking.h"
#include "server/client.h"
#include "server/shared.h"

struct http_response http_response_of(const struct client *client, struct buffer *out)
{
    return (struct http_response){out, client->session.wants_head,
                                  client->session.end != SESSION_OPEN};
}

/* A node that listens can serve, whatever has become of Redis and the origins. */
static void get_health(const struct http_call *call)
{
    http_respond(&call->response, "200 OK", HTTP_TEXT, TEXT("ok\n"));
}

static void write_report(struct task *task, struct buffer *out)
{
    const struct asking *asking = CONTAINER_OF(task, struct asking, task);
    struct http_response response = http_response_of(task->client, out);
    if (asking->json)
        http_respond(&response, "200 OK", HTTP_JSON, text_of(asking->json));
    else
        http_refuse(&response, "400 Bad Request", "%s", asking->question.error.message);
}

/* A report's arguments are the further parts of the path. */
static void get_report(const struct http_call *call)
{
    struct text words[ASKING_MAX_WORDS + 1] = {{call->rest.data, 0}};
    size_t count = 1;
    for (size_t i = 0; i < call->rest.size; i++) {
        if (call->rest.data[i] == '/' && count < COUNT_OF(words))
            words[count++] = (struct text){call->rest.data + i + 1, 0};
        else
            words[count - 1].size++;
    }
    struct error error;
    if (!asking_begin(call->client, &call->client->session.replies, words, count, write_report,
                      &error))
        http_refuse(&call->response, "400 Bad Request", "%s", error.message);
}

static const struct route {
    const char *path; /* one that ends in a slash takes whatever follows */
    void (*get)(const struct http_call *call), (*delete)(const struct http_call *call);
    bool is_probe;
} routes[] = {
    {"/v1/keys/", http_get_key, http_delete_key, false},
    {"/v1/explain/", http_explain_key, NULL, false},
    {"/v1/reports/", get_report, NULL, false},
    {"/metrics", http_get_metrics, NULL, true},
    {"/healthz", get_health, NULL, true},
    {"/readyz", get_health, NULL, true},
};

static const struct route *find_route(const struct http_call *call, struct text *rest)
{
    struct text path = call->request->path;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        struct text own = text_of(route->path);
        if (text_is_between(path, own, TEXT("")) &&
            (path.size == own.size || own.data[own.size - 1] == '/') &&
            (route->is_probe || call->client->protocol == PROTOCOL_HTTP)) {
            *rest = (struct text){path.data + own.size, path.size - own.size};
            return route;
        }
    }
    return NULL;
}

static void answer(struct http_call *call)
{
    bool is_full = call->client->protocol == PROTOCOL_HTTP;
    if (is_full && !http_guard(call))
        return;
    struct text escaped, method = call->request->method;
    bool gets = call->response.is_head || text_equal(method, TEXT("GET"));
    const struct route *route = find_route(call, &escaped);
    char room[HTTP_MAX_HEAD_SIZE];

    if (!route) {
        if (!is_full || !gets || !http_get_asset(call))
            http_refuse(&call->response, "404 Not Found", "there is no such path");
    } else if (!http_unescape(escaped, room, &call->rest)) {
        http_refuse(&call->response, "400 Bad Request", "the path has a broken percent escape");
    } else if (gets) {
        route->get(call);
    } else if (route->delete &&text_equal(method, TEXT("DELETE"))) {
        route->delete (call);
    } else {
        http_response_begin(&call->response, "405 Method Not Allowed");
        buffer_printf(call->response.out, "\r\nAllow: GET, HEAD%s",
                      route->delete ? ", DELETE" : "");
        http_response_end(&call->response, HTTP_TEXT,
                          TEXT("this path does not take that method\n"));
    }
}

static void refuse_input(struct client *client, struct buffer *out, enum http_progress progress)
{
    struct http_response response = {out, .closes = true};
    if (progress == HTTP_TOO_LARGE)
        http_refuse(&response, "431 Request Header Fields Too Large", "a request has at most %d KB",
                    HTTP_MAX_HEAD_SIZE >> 10);
    else if (progress == HTTP_HAS_BODY)
        http_refuse(&response, "413 Content Too Large",
                    "no request takes a body; write the database, then DELETE the key");
    else
        http_refuse(&response, "400 Bad Request", "this port speaks HTTP/1.1");
    tally_add(&client->worker->tally, METRIC_protocol_errors, 1);
    client->session.end = SESSION_QUIT;
}

enum session_need http_run(struct client *client, struct text *input)
{
    struct session *session = &client->session;
    for (struct buffer *out; (out = session_make_room(client));) {
        struct http_request request;
        enum http_progress progress =
            session->end == SESSION_OPEN ? http_request_parse(*input, &request) : HTTP_PARTIAL;
        if (progress == HTTP_PARTIAL)
            return SESSION_NEEDS_INPUT;
        if (progress != HTTP_WHOLE) {
            refuse_input(client, out, progress);
            continue;
        }
        session->wants_head = text_equal(request.method, TEXT("HEAD"));
        session->end = request.closes ? SESSION_QUIT : SESSION_OPEN;
        tally_add(&client->worker->tally, METRIC_http_requests, 1);
        answer(&(struct http_call){client, &request, .response = http_response_of(client, out)});
        *input = (struct text){input->data + request.size, input->size - request.size};
    }
    return session_need_without_room(client);
}
