/* The deletes that the desk sends on its own: second deletes, and the ends of turns. */
#include "server/aside/desk.h"

#include <stdlib.h>

enum {
    MAX_WAITING_BYTES = 32 << 20, /* past it, the oldest are sent early */
    DEADLINE_MS = 1000,
    RETRY_MS = 500,
    MAX_TRIES = 60,
};

struct deletion {
    struct desk *desk;
    struct task task;
    struct timer timer;
    struct list link;
    int tries_left;
};

static size_t size_of(const struct deletion *deletion)
{
    return sizeof *deletion + deletion->task.key.size;
}

static void send_now(struct deletion *deletion)
{
    struct desk *desk = deletion->desk;
    timer_stop(&desk->timers, &deletion->timer);
    list_remove(&deletion->link);
    desk->deletion_bytes -= size_of(deletion);
    deletion->task.deadline_ms = desk_now_ms(desk) + DEADLINE_MS;
    desk->ports.send(desk->ports.context, &deletion->task);
}

static void send_after(struct deletion *deletion, int64_t delay_ms)
{
    struct desk *desk = deletion->desk;
    list_append(&desk->deletions, &deletion->link);
    desk->deletion_bytes += size_of(deletion);
    if (delay_ms == 0 || desk->is_closing)
        send_now(deletion);
    else
        timer_set(&desk->timers, &deletion->timer, desk_now_ms(desk) + delay_ms);
    while (desk->deletion_bytes > MAX_WAITING_BYTES) {
        struct deletion *oldest = LIST_FRONT(&desk->deletions, struct deletion, link);
        oldest->tries_left = 0;
        tally_add(desk->tally, METRIC_aside_early_deletes, 1);
        send_now(oldest);
    }
}

static void on_due(struct timer *timer)
{
    send_now(CONTAINER_OF(timer, struct deletion, timer));
}

static void on_done(struct task *task, const struct task_result *result)
{
    struct deletion *deletion = CONTAINER_OF(task, struct deletion, task);
    struct desk *desk = deletion->desk;
    bool failed = result->failure || result->error.data;
    if (failed && deletion->tries_left-- > 0 && !desk->is_closing) {
        send_after(deletion, RETRY_MS);
        return;
    }
    if (task->database != TASK_HOME_DATABASE) {
        struct copy_event forget = {COPY_FORGET, .key = task->key};
        desk->ports.tell(desk->ports.context, &forget);
        tally_add(desk->tally, failed ? METRIC_aside_lost_deletes : METRIC_aside_second_deletes, 1);
    }
    free(deletion);
}

void desk_delete(struct desk *desk, int64_t database, struct text key, int64_t delay_ms)
{
    struct deletion *deletion = malloc(sizeof *deletion + key.size);
    if (!deletion) {
        tally_add(desk->tally, METRIC_aside_lost_deletes, delay_ms > 0);
        return;
    }
    key.data = memcpy(deletion + 1, key.data, key.size);
    /* A turn ends by itself, and a late delete could end another's. */
    *deletion = (struct deletion){desk,
                                  {TASK_DELETE, database, key, .done = on_done},
                                  .timer.fire = on_due,
                                  .tries_left = delay_ms > 0 ? MAX_TRIES : 0};
    send_after(deletion, delay_ms);
}

void desk_close(struct desk *desk)
{
    desk->is_closing = true;
    LIST_EACH(deletion, &desk->deletions, struct deletion, link)
        send_now(deletion);
}
