#include "cli/node.h"

#include "net/tls.h"
#include "resp/write.h"

#include <assert.h>
#include <errno.h>
#include <event2/event.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    PATIENCE_S = 60,
    READ_BYTES = 65536
};

static int open_socket(const struct sockaddr *address, socklen_t size)
{
    struct timeval patience = {.tv_sec = PATIENCE_S};
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (fd < 0 || (connect(fd, address, size) == 0 && evutil_make_socket_nonblocking(fd) == 0))
        return fd;
    close(fd);
    return -1;
}

static int connect_to(const struct address *address)
{
    if (address->path) {
        struct sockaddr_un local = {.sun_family = AF_UNIX};
        snprintf(local.sun_path, sizeof local.sun_path, "%s", address->path);
        return open_socket((struct sockaddr *)&local, sizeof local);
    }
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    errno = EHOSTUNREACH;
    if (getaddrinfo(*address->host ? address->host : NULL, port, &hints, &found) != 0)
        return -1;
    int fd = -1;
    for (const struct addrinfo *at = found; at && fd < 0; at = at->ai_next)
        fd = open_socket(at->ai_addr, at->ai_addrlen);
    freeaddrinfo(found);
    return fd;
}

static bool start_tls(struct node_link *link, const struct config *config, struct error *error)
{
    struct tls *tls = tls_create_twin(&config->tls, error);
    bool ok = tls && (tls_connect(tls, &link->channel, NULL) || FAIL(error, "out of memory"));
    tls_destroy(tls);
    return ok;
}

bool node_link_open(struct node_link *link, const struct config *config, struct error *error)
{
    const struct address *address = &config->listen.items[0];
    *link = (struct node_link){.channel.fd = connect_to(address)};
    if (link->channel.fd < 0 && address->path)
        return FAIL(error, "no node answers at %s: %m", address->path);
    if (link->channel.fd < 0)
        return FAIL(error, "no node answers at %s:%u: %m", address->host, address->port);
    if (config->tls.certificate && !address->path && !start_tls(link, config, error))
        return false;
    if (!config->password)
        return true;
    struct text words[] = {TEXT("AUTH"), text_of(config->password)}, reply;
    return node_link_call(link, words, COUNT_OF(words), &reply, error) &&
           (reply_next(&reply).type != '-' || FAIL(error, "the node has another password"));
}

void node_link_close(struct node_link *link)
{
    channel_close(&link->channel);
    buffer_free(&link->out);
    buffer_free(&link->in);
}

/* After a read or a write that moved nothing: whether it is worth trying again. */
static bool await(const struct node_link *link, ssize_t result, bool reading)
{
    short events = channel_events(&link->channel, reading, !reading);
    struct pollfd watch = {link->channel.fd, .events = events & EV_READ ? POLLIN : POLLOUT};
    return result == CHANNEL_WAIT && poll(&watch, 1, PATIENCE_S * 1000) != 0;
}

static bool fail(const struct node_link *link, ssize_t result, struct error *error)
{
    if (result == CHANNEL_WAIT)
        return FAIL(error, "the node has not answered for %d s", PATIENCE_S);
    if (result == CHANNEL_END)
        return FAIL(error, "the node has closed the connection");
    channel_explain(&link->channel, error);
    return FAIL(error, "the connection to the node has failed: %s", error->message);
}

static bool receive(struct node_link *link, struct error *error)
{
    struct reply_scanner scanner = {.missing = 1};
    enum reply_progress progress;
    buffer_consume(&link->in, link->taken);
    link->taken = 0;
    while ((progress = reply_scan(&scanner, buffer_text(&link->in))) == REPLY_PARTIAL) {
        char *room = buffer_reserve(&link->in, READ_BYTES);
        if (!room)
            return FAIL(error, "out of memory");
        ssize_t got = channel_read(&link->channel, room, READ_BYTES);
        if (got <= 0 && !await(link, got, true))
            return fail(link, got, error);
        link->in.size += (size_t)MAX(got, 0);
    }
    link->taken = scanner.size;
    return progress == REPLY_WHOLE || FAIL(error, "what answers is not a Seawall node");
}

bool node_link_call(struct node_link *link, const struct text *words, size_t count,
                    struct text *reply, struct error *error)
{
    buffer_clear(&link->out);
    resp_write_array(&link->out, count);
    for (size_t i = 0; i < count; i++)
        resp_write_bulk(&link->out, words[i]);
    if (link->out.failed)
        return FAIL(error, "out of memory");
    for (size_t sent = 0; sent < link->out.size;) {
        ssize_t wrote = channel_write(&link->channel, link->out.data + sent, link->out.size - sent);
        if (wrote <= 0 && !await(link, wrote, false))
            return fail(link, wrote, error);
        sent += (size_t)MAX(wrote, 0);
    }
    if (!receive(link, error))
        return false;
    *reply = (struct text){link->in.data, link->taken};
    return true;
}

json_t *node_fetch_report(const struct config *config, const char *const *words,
                          struct error *error)
{
    struct text command[8] = {TEXT("SW.REPORT")}, bytes;
    size_t count = 1;
    for (; *words; words++) {
        assert(count < COUNT_OF(command));
        command[count++] = text_of(*words);
    }
    struct node_link link;
    json_t *report = NULL;
    if (node_link_open(&link, config, error) &&
        node_link_call(&link, command, count, &bytes, error)) {
        struct reply reply = reply_next(&bytes);
        if (reply.type == '$')
            report = json_loadb(reply.text.data, reply.text.size, JSON_ALLOW_NUL, NULL);
        if (!report)
            error_set(error, "the node gives no report: %.*s", (int)reply.text.size,
                      reply.text.data);
    }
    node_link_close(&link);
    return report;
}
