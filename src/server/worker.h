/*
 * A thread that serves clients. It owns the buffers that they take turns with, so that an idle
 * client needs none, and carries their requests to the engine and the answers back. Except where
 * noted, only the worker's own thread touches it.
 */
#pragma once

#include "base/error.h"
#include "config/config.h"
#include "core/hit.h"
#include "insight/sampler.h"
#include "resp/request.h"
#include "server/limits.h"
#include "server/metrics.h"
#include "server/output.h"
#include "server/row.h"

#include <pthread.h>
#include <semaphore.h>

struct client;

/* A cache's next value is taken to be the larger of these. */
struct size_guess {
    size_t recent;  /* rises at once to a large value, and sinks slowly with small ones */
    size_t caution; /* large while little is known, and fades with every answer */
};

struct worker {
    const struct server *server;
    const struct view *view; /* keep nothing of it from one turn to the next */
    _Atomic(const struct view *) next_view;
    sem_t view_taken;
    struct event_base *base;
    _Atomic size_t client_count; /* the listener's thread reads and raises it */
    _Atomic bool stop_wanted;
    bool stopping;
    struct tally tally;

    struct proxy *proxy; /* NULL without Redis */
    struct hit_reader *reader;
    struct sampler *sampler;
    bool reading;   /* between hit_begin and hit_end */
    int64_t now_ms; /* not behind the arrival of any request that is being run */

    int64_t timed_ms; /* when it last timed a pipeline */

    struct list clients, scheduled;
    struct list unsubmitted, answered; /* errands */
    size_t open_errands;
    bool unflushed;

    pthread_t thread, self;
    struct mailbox *arrivals, *answers;
    struct event *stop_timer;

    struct size_guess guesses[CONFIG_MAX_CACHES], aside_guess;
    struct resp_pipeline pipeline;
    struct row row;
    struct output output;
    char input[READ_SIZE];
};

/* A request to the engine whose answer comes back on the worker's thread. */
struct errand {
    struct request request; /* the caller sets `kind` and `key` */
    void (*answered)(struct errand *errand);
    struct worker *worker;
};

/* For the server's thread. A stopped worker ends when its clients are answered. */
struct worker *worker_start(const struct server *server, struct error *error);
void worker_stop(struct worker *worker);
void worker_join(struct worker *worker);
void worker_destroy(struct worker *worker);

/* For the reloader's thread. Returns once the worker has let go of its old view. */
void worker_change_view(struct worker *worker, const struct view *view);

/* Any thread. */
void worker_adopt(struct worker *worker, struct client *client);

/* Gives a client a turn before the thread next sleeps. */
void worker_schedule(struct worker *worker, struct client *client);

bool worker_set_timer(struct event *timer, int64_t delay_ms);

/* Errands leave together when every waiting client has had its turn, or at worker_submit. */
void worker_send(struct worker *worker, struct errand *errand);

/* For an errand that something else carries out, and ends by calling its request's `done`. */
void worker_expect(struct worker *worker, struct errand *errand);

/* Hands the errands to the engine now. `answered` may be called, for any errand. */
void worker_submit(struct worker *worker);

/* What the reader finds is valid until worker_end_read, which must come before any wait. */
static inline struct hit_reader *worker_reader(struct worker *worker)
{
    if (!worker->reading)
        hit_begin(worker->reader);
    worker->reading = true;
    return worker->reader;
}

/* hit_find, for a client's read. */
static ALWAYS_INLINE bool worker_find(struct worker *worker, struct text key, uint64_t hash,
                                      struct answer *answer)
{
    if (!hit_find(worker_reader(worker), key, hash, worker->now_ms, answer))
        return false;
    sampler_note_read(worker->sampler, key, hash, answer);
    return true;
}

/* Copies what the output has borrowed. */
void worker_end_read(struct worker *worker);

/* Call before running requests that have arrived. */
void worker_read_clock(struct worker *worker);
