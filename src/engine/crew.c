#include "engine/crew.h"

#include "base/clock.h"
#include "base/thread.h"

#include <stdlib.h>

enum {
    REST_AFTER_MS = 60000
};

struct worker {
    struct crew *crew;
    pthread_t thread;
    pthread_cond_t wake;
    struct list link, idle_link;
    struct list *job;
};

struct crew {
    struct crew_work work;
    pthread_mutex_t lock; /* guards what follows, and each worker's job */
    struct list workers, idle;
    bool ending;
};

struct crew *crew_create(const struct crew_work *work)
{
    struct crew *crew = malloc(sizeof *crew);
    if (crew) {
        *crew = (struct crew){.work = *work, .lock = PTHREAD_MUTEX_INITIALIZER};
        list_init(&crew->workers);
        list_init(&crew->idle);
    }
    return crew;
}

/* Returns NULL when the crew ends, or if `until_ms` comes first. */
static struct list *await_job(struct worker *worker, int64_t until_ms, bool *ending)
{
    struct crew *crew = worker->crew;
    struct timespec until = clock_timespec(until_ms);
    pthread_mutex_lock(&crew->lock);
    while (!worker->job && !crew->ending &&
           pthread_cond_timedwait(&worker->wake, &crew->lock, &until) == 0)
        continue;
    struct list *job = worker->job;
    worker->job = NULL;
    *ending = crew->ending;
    pthread_mutex_unlock(&crew->lock);
    return job;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct crew *crew = worker->crew;
    void *own = NULL;
    for (bool ending;;) {
        struct list *job =
            await_job(worker, own ? clock_now_ms() + REST_AFTER_MS : TIME_NEVER, &ending);
        if (job) {
            crew->work.run(crew->work.context, &own, job);
            pthread_mutex_lock(&crew->lock);
            list_prepend(&crew->idle, &worker->idle_link);
            pthread_mutex_unlock(&crew->lock);
            if (crew->work.done)
                crew->work.done(crew->work.context, job);
            continue;
        }
        if (own)
            crew->work.rest(own);
        own = NULL;
        if (ending)
            return NULL;
    }
}

static struct worker *hire(struct crew *crew)
{
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    thread_condition_init(&worker->wake);
    worker->crew = crew;
    list_init(&worker->idle_link);
    if (!thread_start(&worker->thread, crew->work.name, work, worker)) {
        free(worker);
        return NULL;
    }
    list_append(&crew->workers, &worker->link);
    return worker;
}

bool crew_post(struct crew *crew, struct list *job)
{
    pthread_mutex_lock(&crew->lock);
    struct worker *worker = LIST_FRONT(&crew->idle, struct worker, idle_link);
    if (worker || (worker = hire(crew))) {
        list_remove(&worker->idle_link);
        worker->job = job;
    }
    pthread_mutex_unlock(&crew->lock);
    if (worker)
        pthread_cond_signal(&worker->wake);
    return worker != NULL;
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->ending = true;
    LIST_EACH(worker, &crew->workers, struct worker, link)
        pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&crew->lock);

    LIST_EACH(worker, &crew->workers, struct worker, link)
        pthread_join(worker->thread, NULL);
    LIST_EACH(worker, &crew->workers, struct worker, link) {
        pthread_cond_destroy(&worker->wake);
        free(worker);
    }
    free(crew);
}
