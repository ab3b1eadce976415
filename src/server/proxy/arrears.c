#include "server/proxy/arrears.h"

#include "base/clock.h"
#include "redis/command.h"
#include "server/proxy/shard.h"
#include "server/view.h"
#include "server/worker.h"

#include <stdlib.h>

enum {
    MAX_ARREARS_SIZE = 8 << 20,
    UNLINKS_IN_A_TICK = 8192,
    DEADLINE_MS = 1000,
};

struct debt {
    struct arrears *arrears;
    struct list link;
    struct task task;
};

static void discharge(struct debt *debt)
{
    debt->arrears->bytes -= sizeof *debt + debt->task.key.size;
    free(debt);
}

static void on_done(struct task *task, const struct task_result *result)
{
    struct debt *debt = CONTAINER_OF(task, struct debt, task);
    struct reply error = {.type = '-', .text = result->error};
    if (result->failure || (error.text.size > 0 && !redis_error_is_final(error)))
        list_append(&debt->arrears->waiting, &debt->link);
    else
        discharge(debt);
}

void arrears_add(struct proxy *proxy, int64_t database, struct text key)
{
    struct arrears *arrears = &proxy->arrears;
    size_t size = sizeof(struct debt) + key.size;
    struct debt *debt = arrears->bytes + size <= MAX_ARREARS_SIZE ? malloc(size) : NULL;
    if (!debt) {
        tally_add(&proxy->worker->tally, METRIC_lost_unlinks, 1);
        return;
    }
    key.data = memcpy(debt + 1, key.data, key.size);
    *debt = (struct debt){arrears, .task = {TASK_DELETE, database, key, .done = on_done}};
    arrears->bytes += size;
    list_append(&arrears->waiting, &debt->link);
}

void arrears_tick(struct proxy *proxy)
{
    struct arrears *arrears = &proxy->arrears;
    LIST_EACH(debt, &arrears->waiting, struct debt, link) {
        if (arrears->runner.open >= UNLINKS_IN_A_TICK)
            return;
        if (!proxy_reaches(proxy, proxy_slot_of(proxy, debt->task.key)))
            continue;
        list_remove(&debt->link);
        /* A reload may have given the key back to Redis. */
        if (!key_route(proxy->worker->view->router, debt->task.key, &(struct key_params){0})) {
            discharge(debt);
            continue;
        }
        if (proxy_is_clustered(proxy))
            debt->task.database = 0;
        debt->task.deadline_ms = clock_now_ms() + DEADLINE_MS;
        runner_send(&arrears->runner, &debt->task);
    }
}

void arrears_free(struct arrears *arrears)
{
    runner_free(&arrears->runner);
    LIST_EACH(debt, &arrears->waiting, struct debt, link)
        discharge(debt);
}
