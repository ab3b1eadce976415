#include "server/task.h"

static void answered(struct errand *errand)
{
    struct task *task = CONTAINER_OF(errand, struct task, errand);
    task->is_answered = true;
    if (task->client)
        worker_schedule(errand->worker, task->client);
    else
        task->destroy(task);
}

static bool write_reply(struct pending *pending, struct buffer *out)
{
    struct task *task = CONTAINER_OF(pending, struct task, pending);
    if (task->is_answered)
        task->write(task, out);
    return task->is_answered;
}

static void release(struct pending *pending)
{
    struct task *task = CONTAINER_OF(pending, struct task, pending);
    task->client = NULL;
    if (task->is_answered)
        task->destroy(task);
}

void task_begin(struct task *task, struct client *client, struct replies *replies)
{
    static const struct pending_kind kind = {.write = write_reply, .release = release};
    task->client = client;
    task->errand.answered = answered;
    task->pending = (struct pending){.kind = &kind, .size = sizeof *task, .exclusive = true};
    replies_add(replies, &task->pending);
}
