#include "net/dial.h"

#include "base/thread.h"
#include "net/alarm.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* getaddrinfo can neither be polled nor cancelled, so its thread shares this with the dial. */
struct lookup {
    atomic_int owners;
    atomic_int status;
    int finished_fd;
    struct endpoint endpoint;
    struct addrinfo *addresses;
};

struct dial {
    struct event *event;
    struct lookup *lookup;
    const struct addrinfo *next;
    int fd;
    int64_t timeout_ms;
    dial_receiver *receive;
    void *context;
};

bool endpoint_set(struct endpoint *endpoint, struct text host, int64_t port)
{
    if (host.size == 0 || host.size >= sizeof endpoint->host || port < 1 || port > UINT16_MAX)
        return false;
    *(char *)mempcpy(endpoint->host, host.data, host.size) = '\0';
    endpoint->port = (uint16_t)port;
    return true;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

static void lookup_release(struct lookup *lookup)
{
    if (!lookup || atomic_fetch_sub(&lookup->owners, 1) > 1)
        return;
    if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    if (lookup->finished_fd >= 0)
        close(lookup->finished_fd);
    free(lookup);
}

static bool lookup_resolve(struct lookup *lookup, int flags)
{
    char port[8];
    snprintf(port, sizeof port, "%u", lookup->endpoint.port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
    lookup->status = getaddrinfo(lookup->endpoint.host, port, &hints, &lookup->addresses);
    return lookup->status == 0;
}

static void *lookup_run(void *argument)
{
    struct lookup *lookup = argument;
    lookup_resolve(lookup, 0);
    eventfd_write(lookup->finished_fd, 1);
    lookup_release(lookup);
    return NULL;
}

static bool lookup_start(struct lookup *lookup)
{
    if (lookup_resolve(lookup, AI_NUMERICHOST))
        return eventfd_write(lookup->finished_fd, 1) == 0;

    pthread_t thread;
    lookup->owners++;
    if (!thread_start(&thread, "sw-lookup", lookup_run, lookup)) {
        lookup->owners--;
        return false;
    }
    pthread_detach(thread);
    return true;
}

static void finish(struct dial *dial, int fd, const char *cause)
{
    struct dial ended = *dial;
    dial->fd = -1;
    dial_cancel(dial);
    ended.receive(ended.context, fd, cause);
}

static void on_connected(int fd, short events, void *argument);

static void try_next(struct dial *dial, int failure)
{
    while (dial->next) {
        const struct addrinfo *address = dial->next;
        dial->next = address->ai_next;
        dial->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (dial->fd >= 0 && (connect(dial->fd, address->ai_addr, address->ai_addrlen) == 0 ||
                              errno == EINPROGRESS)) {
            event_assign(dial->event, event_get_base(dial->event), dial->fd, EV_WRITE, on_connected,
                         dial);
            if (alarm_set(dial->event, dial->timeout_ms))
                return;
        }
        failure = errno;
        if (dial->fd >= 0)
            close(dial->fd);
    }
    finish(dial, -1, strerror(failure));
}

static void on_connected(int fd, short events, void *argument)
{
    int failure = ETIMEDOUT;
    if (events & EV_WRITE)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    if (failure) {
        close(fd);
        try_next(argument, failure);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* A host that has vanished is noticed within seconds, even while a reply may take for ever. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){5}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){5}, sizeof(int));
    finish(argument, fd, NULL);
}

static void on_resolved(int fd, short events, void *argument)
{
    (void)fd, (void)events;
    struct dial *dial = argument;
    if (dial->lookup->status != 0) {
        finish(dial, -1, gai_strerror(dial->lookup->status));
        return;
    }
    dial->next = dial->lookup->addresses;
    try_next(dial, EHOSTUNREACH);
}

struct dial *dial_start(struct event_base *base, const struct endpoint *endpoint,
                        int64_t timeout_ms, dial_receiver *receive, void *context)
{
    struct dial *dial = malloc(sizeof *dial);
    if (!dial)
        return NULL;
    *dial =
        (struct dial){.fd = -1, .timeout_ms = timeout_ms, .receive = receive, .context = context};
    struct lookup *lookup = dial->lookup = malloc(sizeof *lookup);
    if (!lookup)
        goto failed;
    *lookup =
        (struct lookup){.owners = 1, .finished_fd = eventfd(0, EFD_CLOEXEC), .endpoint = *endpoint};
    if (lookup->finished_fd < 0)
        goto failed;
    dial->event = event_new(base, lookup->finished_fd, EV_READ, on_resolved, dial);
    if (dial->event && event_add(dial->event, NULL) == 0 && lookup_start(lookup))
        return dial;
failed:
    dial_cancel(dial);
    return NULL;
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    alarm_destroy(dial->event);
    if (dial->fd >= 0)
        close(dial->fd);
    lookup_release(dial->lookup);
    free(dial);
}
