/* Who may use the HTTP interface: whoever has the password, and no foreign web page. */
#include "server/http/http.h"

#include "server/client.h"
#include "server/shared.h"
#include "server/worker.h"

#include <openssl/evp.h>

/* The name without its port. */
static struct text host_name(struct text host)
{
    const char *colon = memrchr(host.data, ':', host.size);
    bool has_port = colon && host.data[host.size - 1] != ']';
    return (struct text){host.data, has_port ? (size_t)(colon - host.data) : host.size};
}

/*
 * A foreign site can point its own name at this machine, and its pages then count as ours. With no
 * password to stop them, only names that it cannot own are let in.
 */
static bool is_local_name(struct text host)
{
    struct text name = host_name(host);
    size_t digits = 0;
    while (digits < name.size &&
           (name.data[digits] == '.' || (name.data[digits] >= '0' && name.data[digits] <= '9')))
        digits++;
    return digits == name.size || name.data[0] == '[' || text_is(name, "localhost");
}

/* A link may lead to the dashboard, whose page holds nothing by itself. */
static bool is_foreign(const struct http_request *request)
{
    struct text origin = request->origin, host = request->host;
    if (origin.data &&
        !(text_is_between(origin, TEXT("http"), host) && origin.size >= host.size + 7 &&
          origin.data[origin.size - host.size - 1] == '/'))
        return true;
    return request->fetch_site.data && !text_is(request->fetch_site, "same-origin") &&
           !text_is(request->fetch_site, "none") && request->path.size > 1;
}

/* As `Bearer PASSWORD`, or as `Basic` with any user. */
static bool has_password(const struct password *password, struct text header)
{
    const char *space = header.data ? memchr(header.data, ' ', header.size) : NULL;
    if (!space)
        return false;
    struct text scheme = {header.data, (size_t)(space - header.data)};
    struct text secret = text_trim_line((struct text){space, header.size - scheme.size});
    if (text_is(scheme, "Bearer"))
        return password_accepts(password, secret);

    char plain[HTTP_MAX_HEAD_SIZE];
    int size = EVP_DecodeBlock((unsigned char *)plain, (const unsigned char *)secret.data,
                               (int)secret.size);
    for (size_t i = secret.size; size > 0 && i > 0 && secret.data[i - 1] == '='; i--)
        size--;
    const char *colon =
        size > 0 && text_is(scheme, "Basic") ? memchr(plain, ':', (size_t)size) : NULL;
    return colon &&
           password_accepts(password, (struct text){colon + 1, (size_t)(plain + size - colon - 1)});
}

bool http_guard(const struct http_call *call)
{
    const struct http_request *request = call->request;
    struct worker *worker = call->client->worker;
    const struct password *password = &worker->view->password;
    if (is_foreign(request)) {
        http_refuse(&call->response, "403 Forbidden",
                    "a page of another site may not use this node");
    } else if (!password->required && request->host.size > 0 && !is_local_name(request->host)) {
        http_refuse(&call->response, "403 Forbidden",
                    "with no password set, use localhost or an address as the host");
    } else if (password->required && !has_password(password, request->authorization)) {
        tally_add(&worker->tally, METRIC_acl_access_denied_auth, request->authorization.size > 0);
        http_response_begin(&call->response, "401 Unauthorized");
        buffer_append(call->response.out,
                      TEXT("\r\nWWW-Authenticate: Basic realm=\"Seawall\", charset=\"UTF-8\""));
        http_response_end(&call->response, HTTP_TEXT, TEXT("give the node's password\n"));
    } else {
        call->client->session.authenticated = true;
        return true;
    }
    return false;
}
