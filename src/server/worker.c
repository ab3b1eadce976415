#include "server/worker.h"

#include "base/clock.h"
#include "net/mailbox.h"
#include "server/budget.h"
#include "server/client.h"
#include "server/shared.h"

#include <errno.h>
#include <event2/event.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    STOP_MARGIN_MS = 2000, /* past the longest deadline, for clients to take their replies */
    STOP_MAX_MS = 25000,
};

/* ---- Errands ---- */

static void on_done(struct request *request)
{
    struct worker *worker = CONTAINER_OF(request, struct errand, request)->worker;
    if (pthread_equal(pthread_self(), worker->self))
        list_append(&worker->answered, &request->link);
    else
        mailbox_post(worker->answers, &request->link);
}

static void sample_answer(struct worker *worker, const struct request *request)
{
    if (request->kind != REQUEST_READ && request->kind != REQUEST_INVALIDATE)
        return;
    uint64_t hash = hit_hash(worker->reader, request->key);
    if (request->kind == REQUEST_READ)
        sampler_note_read(worker->sampler, request->key, hash, &request->answer);
    else if (sampler_traces(worker->sampler, hash))
        sampler_trace(worker->sampler, SAMPLE_INVALIDATED, hash, 0, false, 0);
}

static void take_answers(void *context, struct list *errands)
{
    struct worker *worker = context;
    LIST_EACH(errand, errands, struct errand, request.link) {
        worker->open_errands--;
        if (errand->request.key.data)
            sample_answer(worker, &errand->request);
        errand->answered(errand);
    }
    list_init(errands);
}

void worker_expect(struct worker *worker, struct errand *errand)
{
    errand->worker = worker;
    errand->request.done = on_done;
    worker->open_errands++;
}

void worker_send(struct worker *worker, struct errand *errand)
{
    worker_expect(worker, errand);
    list_append(&worker->unsubmitted, &errand->request.link);
}

void worker_end_read(struct worker *worker)
{
    if (!worker->reading)
        return;
    output_settle(&worker->output, 0);
    hit_end(worker->reader);
    worker->reading = false;
}

void worker_read_clock(struct worker *worker)
{
    worker->now_ms = clock_ceiling_ms();
    sampler_set_time(worker->sampler, worker->now_ms);
}

void worker_submit(struct worker *worker)
{
    if (list_is_empty(&worker->unsubmitted))
        return;
    worker_end_read(worker);
    engine_submit(worker->server->engine, &worker->unsubmitted);
    worker->unflushed = true;
    take_answers(worker, &worker->answered);
}

static void flush_errands(struct worker *worker)
{
    worker_submit(worker);
    if (worker->unflushed)
        engine_flush(worker->server->engine);
    worker->unflushed = false;
    take_answers(worker, &worker->answered);
}

/* ---- Clients ---- */

void worker_adopt(struct worker *worker, struct client *client)
{
    worker->client_count++;
    mailbox_post(worker->arrivals, &client->link);
}

void worker_schedule(struct worker *worker, struct client *client)
{
    if (list_is_empty(&client->schedule_link))
        list_append(&worker->scheduled, &client->schedule_link);
}

static void serve_scheduled(struct worker *worker)
{
    struct list due;
    list_init(&due);
    list_splice(&due, &worker->scheduled);
    LIST_EACH(client, &due, struct client, schedule_link) {
        list_remove(&client->schedule_link);
        client_serve(client);
    }
}

bool worker_set_timer(struct event *timer, int64_t delay_ms)
{
    struct timeval delay = {delay_ms / 1000, delay_ms % 1000 * 1000};
    return event_add(timer, &delay) == 0;
}

static void on_stop_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct worker *worker = context;
    LIST_EACH(client, &worker->clients, struct client, link)
        client_close(client);
}

static void begin_stop(struct worker *worker)
{
    const struct config *config = worker->view->config;
    int64_t wait_ms = 0;
    for (size_t i = 0; i < config->cache_count; i++)
        wait_ms = MAX(wait_ms, config->caches[i].deadline_ms);
    for (size_t i = 0; i < config->aside_count; i++)
        wait_ms = MAX(wait_ms, config->asides[i].wait_ms);
    wait_ms = MIN(wait_ms + STOP_MARGIN_MS, STOP_MAX_MS);

    worker->stopping = true;
    LIST_EACH(client, &worker->clients, struct client, link)
        client_stop(client);
    if (!worker_set_timer(worker->stop_timer, wait_ms))
        on_stop_timer(-1, 0, worker);
}

static void take_view(struct worker *worker, const struct view *view)
{
    worker->view = view;
    worker->aside_guess.caution = FIRST_VALUE_GUESS;
    for (size_t i = 0; i < view->config->cache_count; i++)
        worker->guesses[i].caution = FIRST_VALUE_GUESS;
}

void worker_change_view(struct worker *worker, const struct view *view)
{
    worker->next_view = view;
    mailbox_wake(worker->arrivals);
    while (sem_wait(&worker->view_taken) != 0)
        continue;
}

static void take_arrivals(void *context, struct list *clients)
{
    struct worker *worker = context;
    LIST_EACH(client, clients, struct client, link) {
        list_append(&worker->clients, &client->link);
        client_start(client);
    }
    const struct view *view = atomic_exchange(&worker->next_view, NULL);
    if (view) {
        take_view(worker, view);
        sem_post(&worker->view_taken);
    }
    budget_enforce(worker);
    if (worker->stop_wanted && !worker->stopping)
        begin_stop(worker);
}

/* ---- The thread ---- */

static void *run(void *context)
{
    struct worker *worker = context;
    worker->self = pthread_self();
    while (!worker->stopping || worker->client_count > 0 || worker->open_errands > 0) {
        int hurry = list_is_empty(&worker->scheduled) ? 0 : EVLOOP_NONBLOCK;
        event_base_loop(worker->base, EVLOOP_ONCE | hurry);
        serve_scheduled(worker);
        flush_errands(worker);
    }
    return NULL;
}

static struct event_base *create_base(void)
{
    struct event_config *options = event_config_new();
    if (!options)
        return NULL;
    event_config_set_flag(options, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(options);
    event_config_free(options);
    return base;
}

static bool equip(struct worker *worker)
{
    sem_init(&worker->view_taken, 0, 0);
    take_view(worker, worker->server->view);
    worker->base = create_base();
    if (!worker->base)
        return false;
    worker->reader = engine_reader_open(worker->server->engine);
    worker->sampler = insight_add_sampler(worker->server->insight);
    worker->arrivals = mailbox_create(worker->base, take_arrivals, worker);
    worker->answers = mailbox_create(worker->base, take_answers, worker);
    worker->stop_timer = evtimer_new(worker->base, on_stop_timer, worker);
    const struct redis_settings *redis = &worker->server->redis;
    if (redis->seed_count > 0 && !(worker->proxy = proxy_create(worker, redis)))
        return false;
    return worker->reader && worker->sampler && worker->arrivals && worker->answers &&
           worker->stop_timer;
}

struct worker *worker_start(const struct server *server, struct error *error)
{
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        error_set(error, "out of memory");
        return NULL;
    }
    worker->server = server;
    list_init(&worker->clients);
    list_init(&worker->scheduled);
    list_init(&worker->unsubmitted);
    list_init(&worker->answered);
    if (equip(worker) && (errno = pthread_create(&worker->thread, NULL, run, worker)) == 0) {
        pthread_setname_np(worker->thread, "worker");
        return worker;
    }
    error_set(error, "cannot start a worker thread: %s", strerror(errno));
    worker_destroy(worker);
    return NULL;
}

void worker_stop(struct worker *worker)
{
    worker->stop_wanted = true;
    mailbox_wake(worker->arrivals);
}

void worker_join(struct worker *worker)
{
    pthread_join(worker->thread, NULL);
}

void worker_destroy(struct worker *worker)
{
    if (worker->reader)
        engine_reader_close(worker->server->engine, worker->reader);
    proxy_destroy(worker->proxy);
    mailbox_destroy(worker->arrivals);
    mailbox_destroy(worker->answers);
    if (worker->stop_timer)
        event_free(worker->stop_timer);
    if (worker->base)
        event_base_free(worker->base);
    resp_pipeline_free(&worker->pipeline);
    row_free(&worker->row);
    buffer_free(&worker->output.bytes);
    free(worker);
}
