/*
 * The HTTP interface. Its connections are clients of the same workers as the Redis protocol's, with
 * the same buffers, TLS and hit path. For the client's worker only.
 */
#pragma once

#include "server/http/request.h"
#include "server/http/response.h"
#include "server/session.h"

/* As session_run. */
enum session_need http_run(struct client *client, struct text *input);

/* One request, as its handler sees it. The handler writes a response, or begins a task. */
struct http_call {
    struct client *client;
    const struct http_request *request;
    struct text rest; /* of the path, after the route's own part, unescaped */
    struct http_response response;
};

/* Answers the call and returns false, unless it comes from this node's own user. */
bool http_guard(const struct http_call *call);

void http_get_key(const struct http_call *call);
void http_delete_key(const struct http_call *call);
void http_explain_key(const struct http_call *call);
void http_get_metrics(const struct http_call *call);

/* Answers with a file of the dashboard, if the path names one. */
bool http_get_asset(const struct http_call *call);

/* For a task's response. Later requests wait behind it, so the session still describes its own. */
struct http_response http_response_of(const struct client *client, struct buffer *out);
