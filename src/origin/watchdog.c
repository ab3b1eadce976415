/* `lock` guards the list of started watches, their sockets, and `wake_ms`. */
#include "origin/watchdog.h"

#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct watchdog {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct list watches;
    int64_t wake_ms;
    _Atomic bool interrupted;
    bool stopping;
};

bool watch_has_expired(const struct watch *watch)
{
    return watch->watchdog->interrupted || clock_now_ms() >= watch->deadline_ms;
}

static void *run(void *argument)
{
    struct watchdog *watchdog = argument;
    pthread_mutex_lock(&watchdog->lock);
    while (!watchdog->stopping) {
        watchdog->wake_ms = TIME_NEVER;
        LIST_EACH(watch, &watchdog->watches, struct watch, link) {
            if (!watch_has_expired(watch))
                watchdog->wake_ms = MIN(watchdog->wake_ms, watch->deadline_ms);
            else if (watch->socket >= 0)
                shutdown(watch->socket, SHUT_RDWR);
        }
        struct timespec wake = clock_timespec(watchdog->wake_ms);
        pthread_cond_timedwait(&watchdog->changed, &watchdog->lock, &wake);
    }
    pthread_mutex_unlock(&watchdog->lock);
    return NULL;
}

struct watchdog *watchdog_create(void)
{
    struct watchdog *watchdog = calloc(1, sizeof *watchdog);
    if (!watchdog)
        return NULL;
    pthread_mutex_init(&watchdog->lock, NULL);
    thread_condition_init(&watchdog->changed);
    list_init(&watchdog->watches);
    if (thread_start(&watchdog->thread, "sw-watchdog", run, watchdog))
        return watchdog;
    free(watchdog);
    return NULL;
}

static void raise_flag(struct watchdog *watchdog, bool stopping)
{
    pthread_mutex_lock(&watchdog->lock);
    watchdog->interrupted = true;
    watchdog->stopping = stopping;
    pthread_cond_signal(&watchdog->changed);
    pthread_mutex_unlock(&watchdog->lock);
}

void watchdog_interrupt(struct watchdog *watchdog)
{
    raise_flag(watchdog, false);
}

void watchdog_destroy(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    raise_flag(watchdog, true);
    pthread_join(watchdog->thread, NULL);
    pthread_cond_destroy(&watchdog->changed);
    pthread_mutex_destroy(&watchdog->lock);
    free(watchdog);
}

void watch_init(struct watch *watch, struct watchdog *watchdog)
{
    *watch = (struct watch){.watchdog = watchdog, .socket = -1};
    list_init(&watch->link);
}

void watch_start(struct watch *watch, int64_t deadline_ms)
{
    struct watchdog *watchdog = watch->watchdog;
    pthread_mutex_lock(&watchdog->lock);
    watch->deadline_ms = deadline_ms;
    list_append(&watchdog->watches, &watch->link);
    if (deadline_ms < watchdog->wake_ms || watchdog->interrupted)
        pthread_cond_signal(&watchdog->changed);
    pthread_mutex_unlock(&watchdog->lock);
}

void watch_stop(struct watch *watch)
{
    pthread_mutex_lock(&watch->watchdog->lock);
    list_remove(&watch->link);
    pthread_mutex_unlock(&watch->watchdog->lock);
}

bool watch_socket(struct watch *watch, int socket)
{
    int copy = socket < 0 ? -1 : fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (socket >= 0 && copy < 0)
        return false;
    pthread_mutex_lock(&watch->watchdog->lock);
    int old = watch->socket;
    watch->socket = copy;
    if (copy >= 0 && watch_has_expired(watch))
        shutdown(copy, SHUT_RDWR);
    pthread_mutex_unlock(&watch->watchdog->lock);
    if (old >= 0)
        close(old);
    return true;
}

bool watch_wait(struct watch *watch, int socket, short events)
{
    if (!watch_socket(watch, socket))
        return false;
    while (poll(&(struct pollfd){.fd = socket, .events = events}, 1, -1) < 0)
        if (errno != EINTR)
            return false;
    return true;
}
