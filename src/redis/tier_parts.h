/* What tier.c, which routes and sends, shares with answers.c, which takes the replies. */
#pragma once

#include "redis/operations.h"
#include "redis/tier.h"
#include "redis/topology.h"

struct tier {
    struct redis_settings settings;
    struct keyspace keyspace;
    struct entry_codec codec;
    struct topology *topology; /* NULL while the tier is destroyed */
    struct peer_group group;
    struct peer *follower; /* a second connection to the log's server, for FOLLOW to block on */

    /*
     * Redis answers all that it has read before it sends a byte, so GETs of very large entries
     * would look like a freeze. Only so many bytes, by recent sizes, are asked for at a time.
     */
    size_t gets_outstanding, entry_size;
    struct list backlog; /* of jobs */

    struct list waiting;  /* of jobs */
    struct list finished; /* of operations */
    struct event *deliver_event;
    void (*done)(void *context, struct list *ops);
    void (*settled)(void *context);
    void *context;
    int64_t quiet_until_ms; /* errors that can come with every command are logged seldom */
};

/* One operation, or several GETs for one server, on the way there and back. */
struct job {
    struct exchange exchange; /* its link also serves the tier's lists */
    struct tier *tier;
    struct list ops;
    unsigned count;
    struct peer *peer; /* once it is sent */
    unsigned setbacks;
    int64_t give_up_ms; /* set when it first has to wait */
    bool with_source, asking;
    struct endpoint asked;
};

/* A job with one operation. When memory runs out, fails the operation and returns NULL. */
struct job *job_create(struct tier *tier, struct shared_op *op);

/* Sends the job, makes it wait or fails it, as its route says. */
void job_dispatch(struct job *job, int64_t now_ms);

/* Dispatches the job again shortly, unless it has waited too long. */
void job_postpone(struct job *job, int64_t now_ms);

/* Hands the job's operations back, each with its status so far, and frees the job. */
void job_finish(struct job *job);

/* Finishes or sends again a job that has its replies. */
void job_take_replies(struct job *job, struct text replies);

static inline struct shared_op *job_op(const struct job *job)
{
    return CONTAINER_OF(job->ops.next, struct shared_op, link);
}
