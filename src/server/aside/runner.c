#include "server/aside/runner.h"

#include "base/clock.h"
#include "net/alarm.h"
#include "redis/command.h"
#include "redis/slot.h"

#include <stdlib.h>

enum {
    RETRY_MS = 10,
    DOWN_GRACE_MS = 500, /* enough to replace a connection that was cut */
};

/* Begins a command on the task's key, and returns how many replies that makes. */
static unsigned write_head(struct buffer *out, const struct task *task, const char *name,
                           size_t more_words)
{
    if (task->visit)
        REDIS_WRITE(out, "ASKING");
    resp_write_array(out, 2 + more_words);
    resp_write_string(out, name);
    resp_write_bulk(out, task->key);
    return task->visit ? 2 : 1;
}

/* Behind a SELECT that fails, a delete would run in another database. So the SELECTs go first. */
static bool is_rehearsal(const struct task *task)
{
    return task->kind == TASK_DELETE && task->selects && !task->is_rehearsed;
}

static unsigned write_commands(struct buffer *out, const struct task *task)
{
    if (task->kind == TASK_DELETE)
        return is_rehearsal(task) ? 0 : write_head(out, task, "UNLINK", 0);
    if (task->kind == TASK_FETCH) {
        unsigned replies = write_head(out, task, "GET", 0);
        return replies + write_head(out, task, "PTTL", 0);
    }
    unsigned replies = write_head(out, task, "SET", 5);
    resp_write_bulk(out, task->token);
    resp_write_string(out, "NX");
    resp_write_string(out, "GET");
    resp_write_string(out, "PX");
    redis_write_number(out, task->life_ms);
    return replies;
}

static void finish(struct task *task, const struct task_result *result)
{
    task->runner->open--;
    free(task->visit);
    task->done(task, result);
}

static void park(struct task *task)
{
    struct runner *runner = task->runner;
    list_append(&runner->parked, &task->link);
    if (!evtimer_pending(runner->retry, NULL))
        alarm_set(runner->retry, RETRY_MS);
}

/* Whether the error means that the task is to be sent again. */
static bool redirect(struct task *task, struct reply error)
{
    struct endpoint target;
    enum redirection how = topology_heed(task->runner->topology, task->peer, error, &target);
    if (how == REDIRECTION_NONE)
        return false;
    free(task->visit);
    task->visit = how == REDIRECTION_ASK ? malloc(sizeof target) : NULL;
    if (task->visit)
        *task->visit = target;
    return true;
}

static struct reply next_reply(const struct task *task, struct text *replies)
{
    if (task->visit)
        reply_next(replies);
    return reply_next(replies);
}

static bool ends_in_error(struct text replies)
{
    char type = 0;
    for (struct reply reply; (reply = reply_next(&replies)).type;)
        type = reply.type;
    return type == '-';
}

static void transmit(struct task *task, struct peer *peer);

static void on_answer(struct exchange *exchange, struct text replies)
{
    struct task *task = CONTAINER_OF(exchange, struct task, exchange);
    if (!replies.data) {
        park(task);
        return;
    }
    struct reply reply = task->selects ? reply_next(&replies) : (struct reply){0};
    if (reply.type == '+' && ends_in_error(replies)) {
        pipeline_abort(task->peer->pipeline, "it refused to go back to Seawall's database");
        finish(task, &(struct task_result){.error = TEXT("ERR Redis refused a SELECT")});
        return;
    }
    if (reply.type == '+' && is_rehearsal(task)) {
        task->is_rehearsed = true;
        transmit(task, task->peer);
        return;
    }
    if (reply.type != '-')
        reply = next_reply(task, &replies);
    if (reply.type == '-') {
        if (redirect(task, reply))
            park(task);
        else
            finish(task, &(struct task_result){.error = reply.text});
        return;
    }
    struct task_result result = {.value = reply.type == '$' ? reply.text : (struct text){0}};
    struct reply life = next_reply(task, &replies);
    /* A server that is only visited may be one that nobody tracks. */
    if (life.type == ':' && !task->visit)
        result.life_ms =
            life.number == (result.value.data ? -1 : -2) ? TIME_NEVER : MAX(life.number, 0);
    finish(task, &result);
}

static struct route route_of(const struct task *task, int64_t now_ms)
{
    struct topology *topology = task->runner->topology;
    return task->visit ? topology_visit(topology, task->visit, now_ms)
                       : topology_route(topology, slot_of(TEXT(""), task->key), now_ms);
}

static void transmit(struct task *task, struct peer *peer)
{
    int64_t home = task->runner->settings->database;
    struct buffer *out = pipeline_output(peer->pipeline);
    task->peer = peer;
    task->selects = task->database != TASK_HOME_DATABASE && task->database != home;
    if (task->selects)
        redis_write_select(out, task->database);
    unsigned replies = write_commands(out, task) + (task->selects ? 2 : 0);
    if (task->selects)
        redis_write_select(out, home);
    task->exchange = (struct exchange){on_answer, .replies = replies};
    pipeline_send(peer->pipeline, &task->exchange);
}

void runner_send(struct runner *runner, struct task *task)
{
    runner->open++;
    task->runner = runner;
    task->visit = NULL;
    task->is_rehearsed = false;
    task->begun_ms = clock_now_ms();
    /* Tasks for one key keep their order, so none overtakes one that is parked. */
    struct route route = route_of(task, task->begun_ms);
    if (route.state == PEER_UP && list_is_empty(&runner->parked)) {
        transmit(task, route.peer);
    } else {
        park(task);
        alarm_ring(runner->retry);
    }
}

void runner_review(struct runner *runner)
{
    struct list due;
    list_init(&due);
    list_splice(&due, &runner->parked);
    int64_t now_ms = clock_now_ms();
    LIST_EACH(task, &due, struct task, link) {
        struct route route = route_of(task, now_ms);
        if (route.state == PEER_DOWN && now_ms - task->begun_ms >= DOWN_GRACE_MS)
            finish(task, &(struct task_result){.failure = "Redis cannot be reached"});
        else if (now_ms >= task->deadline_ms)
            finish(task, &(struct task_result){.failure = "Redis did not answer in time"});
        else if (route.state == PEER_UP)
            transmit(task, route.peer);
        else
            park(task);
    }
}

static void on_retry(int fd, short events, void *argument)
{
    (void)fd, (void)events;
    runner_review(argument);
}

bool runner_init(struct runner *runner, struct event_base *base, struct topology *topology,
                 const struct redis_settings *settings)
{
    *runner = (struct runner){topology, settings, .retry = evtimer_new(base, on_retry, runner)};
    list_init(&runner->parked);
    return runner->retry != NULL;
}

void runner_free(struct runner *runner)
{
    if (!runner->retry)
        return;
    LIST_EACH(task, &runner->parked, struct task, link)
        finish(task, &(struct task_result){.failure = "the node is stopping"});
    alarm_destroy(runner->retry);
}
