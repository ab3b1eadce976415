#include "engine/loop.h"

#include "base/clock.h"
#include "base/thread.h"
#include "net/mailbox.h"
#include "redis/tier.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

struct loop {
    void (*report)(void *context, struct list *ops);
    void *context;
    struct event_base *base;
    struct mailbox *mailbox;
    struct tier *tier;
    int timer_fd; /* unlike a libevent timer, any thread can set it without waking this one */
    struct event *timer;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t settled;
    struct list ops;
    int64_t due_ms;
    bool is_settled, stopping;
};

bool loop_queue(struct loop *loop, struct list *ops, int64_t next_ms)
{
    pthread_mutex_lock(&loop->lock);
    bool are_first = list_is_empty(&loop->ops) && !list_is_empty(ops);
    list_splice(&loop->ops, ops);
    if (next_ms < loop->due_ms) {
        loop->due_ms = next_ms;
        timerfd_settime(loop->timer_fd, TFD_TIMER_ABSTIME,
                        &(struct itimerspec){.it_value = clock_timespec(next_ms)}, NULL);
    }
    pthread_mutex_unlock(&loop->lock);
    return are_first;
}

/* Returns whether the loop is to stop. */
static bool submit_queued(struct loop *loop)
{
    struct list ops;
    list_init(&ops);
    pthread_mutex_lock(&loop->lock);
    list_splice(&ops, &loop->ops);
    bool stopping = loop->stopping;
    pthread_mutex_unlock(&loop->lock);
    if (!list_is_empty(&ops))
        tier_submit(loop->tier, &ops);
    return stopping;
}

void loop_send(struct loop *loop)
{
    if (pthread_equal(pthread_self(), loop->thread))
        submit_queued(loop);
    else
        mailbox_wake(loop->mailbox);
}

static void woken(void *context, struct list *letters)
{
    (void)letters;
    struct loop *loop = context;
    if (submit_queued(loop))
        event_base_loopbreak(loop->base);
}

static void timer_fired(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct loop *loop = context;
    uint64_t times;
    pthread_mutex_lock(&loop->lock);
    if (read(fd, &times, sizeof times) > 0)
        loop->due_ms = TIME_NEVER;
    pthread_mutex_unlock(&loop->lock);

    struct list none;
    list_init(&none);
    loop->report(loop->context, &none);
}

static void ops_finished(void *context, struct list *ops)
{
    struct loop *loop = context;
    loop->report(loop->context, ops);
}

static void redis_settled(void *context)
{
    struct loop *loop = context;
    pthread_mutex_lock(&loop->lock);
    loop->is_settled = true;
    pthread_cond_signal(&loop->settled);
    pthread_mutex_unlock(&loop->lock);
}

void loop_await_redis(struct loop *loop, int wait_ms)
{
    struct timespec until = clock_timespec(clock_now_ms() + wait_ms);
    pthread_mutex_lock(&loop->lock);
    while (loop->tier && !loop->is_settled &&
           pthread_cond_timedwait(&loop->settled, &loop->lock, &until) == 0)
        continue;
    pthread_mutex_unlock(&loop->lock);
}

static void *run(void *argument)
{
    event_base_dispatch(((struct loop *)argument)->base);
    return NULL;
}

static bool init(struct loop *loop, const struct config *config, const struct log *log,
                 struct error *error)
{
    if (loop->timer_fd < 0 || !(loop->base = event_base_new()) ||
        !(loop->mailbox = mailbox_create(loop->base, woken, loop)) ||
        !(loop->timer =
              event_new(loop->base, loop->timer_fd, EV_READ | EV_PERSIST, timer_fired, loop)) ||
        event_add(loop->timer, NULL) != 0)
        return FAIL(error, "cannot make an event loop: %m");
    if (config->redis.hosts.count > 0) {
        if (!(loop->tier = tier_create(loop->base, config, log, ops_finished, loop, error)))
            return false;
        tier_on_settled(loop->tier, redis_settled);
    }
    loop->started = thread_start(&loop->thread, "sw-engine", run, loop);
    return loop->started || FAIL(error, "cannot start a thread: %m");
}

struct loop *loop_start(const struct config *config, const struct log *log,
                        void (*report)(void *context, struct list *ops), void *context,
                        struct error *error)
{
    struct loop *loop = malloc(sizeof *loop);
    if (!loop) {
        error_set(error, "out of memory");
        return NULL;
    }
    *loop = (struct loop){
        .report = report,
        .context = context,
        .timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .due_ms = TIME_NEVER,
    };
    thread_condition_init(&loop->settled);
    list_init(&loop->ops);
    if (init(loop, config, log, error))
        return loop;
    loop_stop(loop);
    return NULL;
}

void loop_stop(struct loop *loop)
{
    if (!loop)
        return;
    if (loop->started) {
        pthread_mutex_lock(&loop->lock);
        loop->stopping = true;
        pthread_mutex_unlock(&loop->lock);
        mailbox_wake(loop->mailbox);
        pthread_join(loop->thread, NULL);
    }
    if (loop->tier)
        tier_destroy(loop->tier);
    mailbox_destroy(loop->mailbox);
    if (loop->timer)
        event_free(loop->timer);
    if (loop->base)
        event_base_free(loop->base);
    if (loop->timer_fd >= 0)
        close(loop->timer_fd);
    pthread_cond_destroy(&loop->settled);
    free(loop);
}
