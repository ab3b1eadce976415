/*
 * A reply that waits for one errand, with the client's later requests behind it. It outlives a
 * client that leaves, since nothing is cancelled. For the client's worker only.
 */
#pragma once

#include "server/replies.h"
#include "server/worker.h"

struct task {
    struct errand errand;
    struct pending pending;
    struct client *client; /* NULL once it has gone */
    bool is_answered;
    void (*write)(struct task *task, struct buffer *out);
    void (*destroy)(struct task *task);
};

/* `write` and `destroy` are set. Then use worker_send or worker_expect on its errand. */
void task_begin(struct task *task, struct client *client, struct replies *replies);

/* For whichever thread has carried out an expected errand. */
static inline void task_finish(struct task *task)
{
    task->errand.request.done(&task->errand.request);
}
