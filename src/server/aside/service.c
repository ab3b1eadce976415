#include "server/aside/service.h"

#include "base/clock.h"
#include "base/thread.h"
#include "config/change.h"
#include "net/alarm.h"
#include "net/mailbox.h"
#include "redis/tracker.h"
#include "server/aside/desk.h"
#include "server/aside/runner.h"
#include "server/shared.h"

#include <semaphore.h>
#include <stdlib.h>
#include <sys/random.h>

enum {
    /* A read has no way around Redis, so it is more patient than the shared tier. */
    LEAST_TIMEOUT_MS = 2000,
    SETTLE_WAIT_MS = 1000,
};

struct aside_service {
    struct server *server;
    pthread_t thread;
    uint64_t first_reader;   /* random, so that no two nodes name their clients alike */
    struct mailbox *mailbox; /* one, so that a write is seen before the reads that follow it */
    _Atomic(const struct view *) next_view;
    sem_t view_taken;
    _Atomic bool stop_wanted, is_useful;

    /* The thread's own. */
    const struct view *view;
    int64_t view_due_ms; /* whoever gave it waits until then at most; 0 once told */
    struct event_base *base;
    struct event *alarm;
    struct redis_settings settings;
    struct topology *topology;
    struct tracker *tracker;
    struct runner runner;
    struct hit_reader *reader;
    struct desk desk;
};

/* A read; or with no request, a write of `key` in the scope's database. */
struct letter {
    struct aside_read read; /* first, since the desk frees it */
    bool is_deleted;
    size_t key_size;
    char key[];
};

/* ---- The desk's ports ---- */

static void send_task(void *context, struct task *task)
{
    runner_send(&((struct aside_service *)context)->runner, task);
}

static void tell_copies(void *context, const struct copy_event *event)
{
    engine_tell_copies(((struct aside_service *)context)->server->engine, event, 1);
}

static uint64_t take_ticket(void *context, struct text key)
{
    struct aside_service *service = context;
    return tracker_hears(service->tracker)
               ? copy_ticket(service->reader, hit_hash(service->reader, key))
               : 0;
}

static int64_t read_clock(void *context)
{
    (void)context;
    return clock_now_ms();
}

/* ---- News from Redis ---- */

static void on_changed(void *context, const struct text *keys, size_t count)
{
    struct aside_service *service = context;
    struct copy_event events[TRACKER_KEYS_AT_ONCE];
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        events[i] = (struct copy_event){COPY_FORGET, .key = keys[i]};
    engine_tell_copies(service->server->engine, events, count);
    for (size_t i = 0; i < count; i++)
        desk_changed(&service->desk, keys[i]);
    tally_add(service->desk.tally, METRIC_aside_changes, (int64_t)count);
}

static void on_lost(void *context)
{
    struct aside_service *service = context;
    struct tally *tally = service->desk.tally;
    tell_copies(service, &(struct copy_event){.kind = COPY_FORGET_ALL});
    tally_add(tally, METRIC_aside_resets, 1);
    tally->values[METRIC_aside_tracking] = tracker_hears(service->tracker);
}

static void on_confirmed(void *context, int64_t moment_ms)
{
    tell_copies(context, &(struct copy_event){COPY_CONFIRM, .moment_ms = moment_ms});
}

static void on_topology(void *context)
{
    struct aside_service *service = context;
    bool is_useful = !topology_is_settled(service->topology);
    for (const struct peer *peer = NULL; (peer = topology_next_primary(service->topology, peer));)
        is_useful |= peer->state != PEER_DOWN;
    service->is_useful = is_useful;
    tracker_review(service->tracker);
    runner_review(&service->runner);
}

/* ---- News from the other threads ---- */

static void take_letters(void *context, struct list *letters)
{
    struct aside_service *service = context;
    LIST_EACH(letter, letters, struct letter, read.link) {
        if (letter->read.request) {
            desk_read(&service->desk, &letter->read);
            continue;
        }
        desk_written(&service->desk, letter->read.scope.database,
                     (struct text){letter->key, letter->key_size}, letter->is_deleted);
        free(letter);
    }
    list_init(letters);
}

static void take_view(struct aside_service *service, const struct view *view)
{
    if (service->view && !change_keeps_copies(service->view->config, view->config))
        on_lost(service);
    service->view = view;
    service->desk.router = view->router;
    service->view_due_ms = clock_now_ms() + SETTLE_WAIT_MS;
    tracker_configure(service->tracker, view->config);
}

/* ---- The thread ---- */

static void wake(int fd, short events, void *argument)
{
    (void)fd, (void)events, (void)argument;
}

/* Returns when to come again. */
static int64_t attend(struct aside_service *service, int64_t now_ms)
{
    const struct view *view = atomic_exchange(&service->next_view, NULL);
    if (view)
        take_view(service, view);
    if (service->view_due_ms &&
        (tracker_is_settled(service->tracker) || now_ms >= service->view_due_ms)) {
        service->view_due_ms = 0;
        sem_post(&service->view_taken);
    }
    timers_fire(&service->desk.timers, now_ms);
    return MIN(timers_next_ms(&service->desk.timers),
               service->view_due_ms ? service->view_due_ms : TIME_NEVER);
}

static void *run(void *context)
{
    struct aside_service *service = context;
    while (!service->desk.is_closing || service->runner.open > 0) {
        int64_t now_ms = clock_now_ms(), next_ms = attend(service, now_ms);
        if (next_ms != TIME_NEVER)
            alarm_set(service->alarm, MAX(next_ms - now_ms, 0));
        bool stops = service->stop_wanted && !service->desk.is_closing;
        /* The last letters were posted before the stop, so this turn takes them. */
        event_base_loop(service->base, EVLOOP_ONCE | (stops ? EVLOOP_NONBLOCK : 0));
        if (stops)
            desk_close(&service->desk);
    }
    return NULL;
}

static bool equip(struct aside_service *service)
{
    struct server *server = service->server;
    struct redis_settings *settings = &service->settings;
    static const struct log quiet; /* the engine's connections report on the same servers */
    settings->timeout_ms = MAX(settings->timeout_ms, LEAST_TIMEOUT_MS);
    settings->connect_timeout_ms = settings->timeout_ms;
    service->desk = (struct desk){{send_task, tell_copies, take_ticket, read_clock, service},
                                  server->config->namespace,
                                  .tally = &server->aside_tally};
    struct tracker_news news = {on_changed, on_lost, on_confirmed, service};
    struct event_base *base = service->base = event_base_new();
    return base && getentropy(&service->desk.seed, sizeof service->desk.seed) == 0 &&
           getentropy(&service->first_reader, sizeof service->first_reader) == 0 &&
           desk_init(&service->desk) && (service->reader = engine_reader_open(server->engine)) &&
           (service->alarm = evtimer_new(base, wake, NULL)) &&
           (service->mailbox = mailbox_create(base, take_letters, service)) &&
           (service->topology = topology_create(base, settings, &quiet, on_topology, service)) &&
           (service->tracker =
                tracker_create(base, settings, service->topology, &server->log, &news)) &&
           runner_init(&service->runner, base, service->topology, settings);
}

static void destroy(struct aside_service *service)
{
    runner_free(&service->runner);
    tracker_destroy(service->tracker);
    topology_destroy(service->topology);
    mailbox_destroy(service->mailbox);
    alarm_destroy(service->alarm);
    if (service->reader)
        engine_reader_close(service->server->engine, service->reader);
    desk_free(&service->desk);
    if (service->base)
        event_base_free(service->base);
    redis_settings_free(&service->settings);
    free(service);
}

static struct aside_service *start(struct server *server, struct error *error)
{
    struct aside_service *service = calloc(1, sizeof *service);
    if (!service) {
        error_set(error, "out of memory");
        return NULL;
    }
    service->server = server;
    service->is_useful = true;
    sem_init(&service->view_taken, 0, 0);
    if (redis_settings_init(&service->settings, server->config, error)) {
        if (equip(service) && thread_start(&service->thread, "aside", run, service))
            return service;
        error_set(error, "cannot start the thread for aside caches: %m");
    }
    destroy(service);
    return NULL;
}

bool aside_service_prepare(struct server *server, const struct view *view, struct error *error)
{
    return server->aside || view->config->aside_count == 0 ||
           (server->aside = start(server, error));
}

void aside_service_stop(struct aside_service *service)
{
    if (!service)
        return;
    service->stop_wanted = true;
    mailbox_wake(service->mailbox);
    pthread_join(service->thread, NULL);
    destroy(service);
}

void aside_service_change_view(struct aside_service *service, const struct view *view)
{
    if (!service)
        return;
    service->next_view = view;
    mailbox_wake(service->mailbox);
    while (sem_wait(&service->view_taken) != 0)
        continue;
}

bool aside_service_is_useful(const struct aside_service *service)
{
    return service->is_useful;
}

void aside_service_read(struct aside_service *service, struct request *request,
                        const struct copy_scope *scope, uint64_t client_id, bool is_twin)
{
    struct letter *letter = malloc(sizeof *letter);
    if (!letter) {
        request->answer = (struct answer){ANSWER_OVERLOADED, .value = TEXT("out of memory")};
        request->done(request);
        return;
    }
    letter->read = (struct aside_read){request, *scope, .reader = service->first_reader + client_id,
                                       .is_twin = is_twin};
    mailbox_post(service->mailbox, &letter->read.link);
}

void aside_service_note_write(struct aside_service *service, int64_t database, struct text key,
                              bool is_deleted)
{
    struct letter *letter = malloc(sizeof *letter + key.size);
    if (!letter)
        return;
    *letter = (struct letter){{.scope.database = database}, is_deleted, key.size};
    memcpy(letter->key, key.data, key.size);
    mailbox_post(service->mailbox, &letter->read.link);
}
