/*
 * A reply that is made from others: whole replies from Redis, and Seawall's own to a command that
 * is run inside the job. A job holds its place among the client's replies, and is finished there.
 */
#pragma once

#include "server/proxy/trip.h"
#include "server/replies.h"

struct job;

/*
 * Called when everything sent has been answered, and every earlier reply has been written. Writes
 * the reply and returns true; or, in an exclusive job, sends more and returns false.
 */
typedef bool job_finisher(struct job *job, struct buffer *out);

struct job {
    struct pending pending;
    struct call call; /* without its words */
    job_finisher *finish;
    bool exclusive;     /* set by job_exclude */
    struct buffer note; /* the finisher's, as is `number` */
    int64_t number;
    struct buffer local; /* the replies of what was run inside */
    bool failed;         /* for lack of memory; the reply says so */

    struct buffer trips; /* of struct trip * */
    size_t arrived;
    enum merge merge;
    struct buffer merged;
    struct replies inner;
    struct event *timer;
};

/* NULL if memory ran out, which has been answered. Without a finisher there is no reply. */
struct job *job_begin(const struct call *call, job_finisher *finish);

/* No later command of the client's starts until this job has finished. */
void job_exclude(struct job *job);

/* After trip_clear_way. The job keeps the last reply of the `count` commands. */
void job_send(struct job *job, const struct way *way, struct text request, size_t count);

/* Stops waiting for unordered trips after this long. */
void job_hurry(struct job *job, int64_t delay_ms);

static inline size_t job_count(const struct job *job)
{
    return job->trips.size / sizeof(struct trip *);
}

/* For a finisher: the reply to one job_send, in order; empty if it has not come in time. */
struct text job_reply(const struct job *job, size_t index);

/* Forgets what was sent, ahead of another round. */
void job_restart(struct job *job);

/* A copy of `call` whose reply goes to `local`. Call job_leave when it has run. */
struct call job_enter(struct job *job, const struct call *call);
void job_leave(struct job *job);
