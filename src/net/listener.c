#include "net/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
    MAX_SOCKETS = 64,
    ACCEPTS_IN_A_ROW = 256,
    PAUSE_MS = 100,
    KEEPALIVE_IDLE_S = 300,
};

struct listener {
    struct listener_options options;
    pthread_t thread;
    bool running, paused;
    /* The first is the signal to stop, and the others are sockets. */
    struct pollfd polls[1 + MAX_SOCKETS];
    const char *paths[1 + MAX_SOCKETS]; /* the socket files to remove */
    size_t count;
};

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Returns 0 or an errno. */
static int listen_on(struct listener *listener, const struct sockaddr *address, socklen_t size)
{
    if (listener->count == COUNT_OF(listener->polls))
        return EMFILE;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd < 0)
        return errno;
    if (address->sa_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (address->sa_family != AF_UNIX) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        /* Accepted sockets inherit these. */
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    }
    if (bind(fd, address, size) < 0 || listen(fd, SOMAXCONN) < 0) {
        int cause = errno;
        close(fd);
        return cause;
    }
    listener->polls[listener->count++] = (struct pollfd){.fd = fd, .events = POLLIN};
    return 0;
}

static bool is_repeated(const struct addrinfo *first, const struct addrinfo *found)
{
    for (; first != found; first = first->ai_next)
        if (first->ai_addrlen == found->ai_addrlen &&
            memcmp(first->ai_addr, found->ai_addr, found->ai_addrlen) == 0)
            return true;
    return false;
}

/* Listens on every address of the host that this machine has. */
static bool listen_tcp(struct listener *listener, const struct address *address,
                       struct error *error)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE}, *first;
    int failure = getaddrinfo(address->host, port, &hints, &first);
    if (failure)
        return FAIL(error, "cannot listen on %s: %s", address->host, gai_strerror(failure));

    size_t before = listener->count;
    bool refused = false;
    for (struct addrinfo *found = first; found && !refused; found = found->ai_next) {
        if (is_repeated(first, found))
            continue;
        failure = listen_on(listener, found->ai_addr, found->ai_addrlen);
        refused = failure && failure != EAFNOSUPPORT && failure != EADDRNOTAVAIL;
    }
    freeaddrinfo(first);
    if (refused || listener->count == before)
        return FAIL(error, "cannot listen on port %s of %s: %s", port, address->host,
                    strerror(failure));
    return true;
}

static bool is_stale_socket(const struct sockaddr_un *address)
{
    struct stat file;
    if (lstat(address->sun_path, &file) < 0 || !S_ISSOCK(file.st_mode))
        return false;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd < 0)
        return false;
    bool stale =
        connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 && errno == ECONNREFUSED;
    close(fd);
    return stale;
}

static bool listen_unix(struct listener *listener, const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return FAIL(error, "cannot listen on unix:%s: a socket's path has at most %zu bytes", path,
                    sizeof address.sun_path - 1);
    memcpy(address.sun_path, path, strlen(path) + 1);
    if (is_stale_socket(&address))
        unlink(path);
    int failure = listen_on(listener, (const struct sockaddr *)&address, sizeof address);
    if (failure)
        return FAIL(error, "cannot listen on unix:%s: %s", path, strerror(failure));
    listener->paths[listener->count - 1] = path;
    return true;
}

static void accept_waiting(struct listener *listener, int socket_fd)
{
    const struct listener_options *options = &listener->options;
    for (int i = 0; i < ACCEPTS_IN_A_ROW; i++) {
        int fd = accept4(socket_fd, NULL, NULL, SOCKET_FLAGS);
        if (fd >= 0) {
            listener->paused = false;
            options->accept(options->context, fd);
            continue;
        }
        if (errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM)
            return;
        /* The socket stays readable, so to try again at once would spin. */
        if (!listener->paused)
            log_write(&options->log, LOG_LEVEL_WARNING, "new clients must wait: %s",
                      strerror(errno));
        listener->paused = true;
        options->pause(options->context);
        poll(listener->polls, 1, PAUSE_MS);
        return;
    }
}

static void *run(void *context)
{
    struct listener *listener = context;
    while (!listener->polls[0].revents) {
        if (poll(listener->polls, listener->count, -1) < 0) {
            poll(listener->polls, 1, PAUSE_MS);
            continue;
        }
        for (size_t i = 1; i < listener->count; i++)
            if (listener->polls[i].revents)
                accept_waiting(listener, listener->polls[i].fd);
    }
    return NULL;
}

static bool open_and_run(struct listener *listener, struct error *error)
{
    int stop = eventfd(0, EFD_CLOEXEC);
    if (stop < 0)
        return FAIL(error, "cannot listen: %s", strerror(errno));
    listener->polls[listener->count++] = (struct pollfd){.fd = stop, .events = POLLIN};

    for (size_t i = 0; i < listener->options.addresses.count; i++) {
        const struct address *address = &listener->options.addresses.items[i];
        if (address->path ? !listen_unix(listener, address->path, error)
                          : !listen_tcp(listener, address, error))
            return false;
    }
    int failure = pthread_create(&listener->thread, NULL, run, listener);
    if (failure)
        return FAIL(error, "cannot start a thread: %s", strerror(failure));
    pthread_setname_np(listener->thread, "listener");
    listener->running = true;
    return true;
}

struct listener *listener_start(const struct listener_options *options, struct error *error)
{
    struct listener *listener = calloc(1, sizeof *listener);
    if (!listener) {
        error_set(error, "out of memory");
        return NULL;
    }
    listener->options = *options;
    if (open_and_run(listener, error))
        return listener;
    listener_stop(listener);
    return NULL;
}

void listener_stop(struct listener *listener)
{
    if (!listener)
        return;
    if (listener->running) {
        eventfd_write(listener->polls[0].fd, 1);
        pthread_join(listener->thread, NULL);
    }
    for (size_t i = 0; i < listener->count; i++) {
        if (listener->paths[i])
            unlink(listener->paths[i]);
        close(listener->polls[i].fd);
    }
    free(listener);
}
