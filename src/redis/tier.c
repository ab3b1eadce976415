/* Routes operations and sends them. An operation's status is SHARED_FAILED until a reply says more.
 */
#include "base/clock.h"
#include "net/alarm.h"
#include "redis/command.h"
#include "redis/tier_parts.h"

#include <stdlib.h>

enum {
    MAX_MERGED_GETS = 256,
    READ_WINDOW_SIZE = 8 << 20,
    FIRST_ENTRY_SIZE = 256 << 10, /* assumed until a reply shows better */
    RETRY_MS = 2,
    SLOWEST_TICK_MS = 1000, /* of Redis's timer, which ends a blocked read */
};

static const struct peer_role follower_role = {0};

static void hand_back(struct tier *tier, struct shared_op *op)
{
    list_append(&tier->finished, &op->link);
    alarm_ring(tier->deliver_event);
}

static bool window_admits(const struct tier *tier, const struct job *job)
{
    return tier->gets_outstanding == 0 ||
           (tier->gets_outstanding + job->count) * tier->entry_size <= READ_WINDOW_SIZE;
}

static void on_answer(struct exchange *exchange, struct text replies)
{
    struct job *job = CONTAINER_OF(exchange, struct job, exchange);
    struct tier *tier = job->tier;
    if (job_op(job)->kind == SHARED_GET) {
        tier->gets_outstanding -= job->count;
        if (replies.data)
            tier->entry_size = MAX(replies.size / job->count, tier->entry_size / 2);
        if (!list_is_empty(&tier->backlog))
            alarm_ring(tier->group.changed);
    }
    if (replies.data)
        job_take_replies(job, replies);
    else
        job_finish(job);
}

struct job *job_create(struct tier *tier, struct shared_op *op)
{
    struct job *job = malloc(sizeof *job);
    if (!job) {
        hand_back(tier, op);
        return NULL;
    }
    *job = (struct job){.exchange.answer = on_answer, .tier = tier, .count = 1};
    list_init(&job->ops);
    list_append(&job->ops, &op->link);
    return job;
}

void job_finish(struct job *job)
{
    list_splice(&job->tier->finished, &job->ops);
    alarm_ring(job->tier->deliver_event);
    free(job);
}

void job_postpone(struct job *job, int64_t now_ms)
{
    struct tier *tier = job->tier;
    if (job->give_up_ms == 0)
        job->give_up_ms = now_ms + tier->settings.timeout_ms;
    if (now_ms < job->give_up_ms &&
        (!list_is_empty(&tier->waiting) || alarm_set(tier->group.changed, RETRY_MS)))
        list_append(&tier->waiting, &job->exchange.link);
    else
        job_finish(job);
}

static void send_job(struct job *job, struct peer *peer)
{
    struct tier *tier = job->tier;
    const struct shared_op *op = job_op(job);
    struct operation_writer writer = {pipeline_output(peer->pipeline), &tier->keyspace,
                                      &tier->codec, peer->identity, job->with_source};
    job->peer = peer;
    if (op->kind == SHARED_GET) {
        tier->gets_outstanding += job->count;
        job->exchange.replies =
            operation_write_gets(&writer, &job->ops, job->count, peer->clustered);
    } else {
        if (job->asking)
            REDIS_WRITE(writer.out, "ASKING");
        operation_write(&writer, op);
        job->exchange.replies = 1U + job->asking;
    }
    job->exchange.patience_ms = op->kind == SHARED_FOLLOW ? FOLLOW_BLOCK_MS + SLOWEST_TICK_MS : 0;
    pipeline_send(peer->pipeline, &job->exchange);
}

static struct route route_op(struct tier *tier, const struct shared_op *op, int64_t now_ms)
{
    if (!tier->topology)
        return (struct route){PEER_DOWN, NULL};
    unsigned slot = topology_is_clustered(tier->topology) ? keyspace_slot(&tier->keyspace, op) : 0;
    return topology_route(tier->topology, slot, now_ms);
}

/* The follower's route, given the route to the log. */
static struct route route_follow(struct tier *tier, struct route log)
{
    if (log.state != PEER_UP)
        return log;
    if (!tier->follower)
        tier->follower = peer_create(&tier->group, &follower_role, &log.peer->endpoint);
    if (!tier->follower)
        return (struct route){PEER_DOWN, NULL};
    bool in_place = endpoint_equal(&tier->follower->endpoint, &log.peer->endpoint);
    return (struct route){in_place ? tier->follower->state : PEER_PENDING, tier->follower};
}

void job_dispatch(struct job *job, int64_t now_ms)
{
    struct tier *tier = job->tier;
    struct route route = job->asking && tier->topology
                             ? topology_visit(tier->topology, &job->asked, now_ms)
                             : route_op(tier, job_op(job), now_ms);
    if (job_op(job)->kind == SHARED_FOLLOW)
        route = route_follow(tier, route);
    if (route.state == PEER_UP)
        send_job(job, route.peer);
    else if (route.state == PEER_PENDING)
        job_postpone(job, now_ms);
    else
        job_finish(job);
}

static void release_gets(struct job *job)
{
    struct tier *tier = job->tier;
    list_remove(&job->exchange.link);
    if (list_is_empty(&tier->backlog) && window_admits(tier, job))
        send_job(job, job->peer);
    else
        list_append(&tier->backlog, &job->exchange.link);
}

/* Adds a GET to the job for its server in `merged`. */
static void merge_get(struct tier *tier, struct list *merged, struct shared_op *op,
                      struct peer *peer)
{
    LIST_EACH(job, merged, struct job, exchange.link) {
        if (job->peer != peer)
            continue;
        if (job->count == MAX_MERGED_GETS || job->count * tier->entry_size > READ_WINDOW_SIZE / 4) {
            release_gets(job);
            break;
        }
        list_append(&job->ops, &op->link);
        job->count++;
        return;
    }
    struct job *job = job_create(tier, op);
    if (job) {
        job->peer = peer;
        list_append(merged, &job->exchange.link);
    }
}

void tier_submit(struct tier *tier, struct list *ops)
{
    int64_t now_ms = clock_now_ms();
    struct list merged;
    list_init(&merged);
    LIST_EACH(op, ops, struct shared_op, link) {
        op->status = SHARED_FAILED;
        struct route route = route_op(tier, op, now_ms);
        struct job *job;
        if (route.state == PEER_DOWN)
            hand_back(tier, op);
        else if (route.state == PEER_UP && op->kind == SHARED_GET)
            merge_get(tier, &merged, op, route.peer);
        else if ((job = job_create(tier, op)))
            job_dispatch(job, now_ms);
    }
    list_init(ops);
    LIST_EACH(job, &merged, struct job, exchange.link)
        release_gets(job);
}

static void dispatch_waiting(struct tier *tier, int64_t now_ms)
{
    struct list jobs;
    list_init(&jobs);
    list_splice(&jobs, &tier->waiting);
    LIST_EACH(job, &jobs, struct job, exchange.link)
        job_dispatch(job, now_ms);
    LIST_EACH(job, &tier->backlog, struct job, exchange.link) {
        if (!window_admits(tier, job))
            break;
        list_remove(&job->exchange.link);
        job_dispatch(job, now_ms);
    }
}

static void review(void *context)
{
    struct tier *tier = context;
    int64_t now_ms = clock_now_ms();
    /* A blocked read says nothing of its server's health, so the follower goes by the primary's. */
    struct route log = topology_route(tier->topology, tier->keyspace.log_slot, now_ms);
    if (tier->follower && (log.state == PEER_DOWN || !log.peer ||
                           !endpoint_equal(&log.peer->endpoint, &tier->follower->endpoint))) {
        peer_destroy(tier->follower);
        tier->follower = NULL;
    }
    dispatch_waiting(tier, now_ms);

    void (*settled)(void *) = tier->settled;
    if (settled && topology_is_settled(tier->topology)) {
        tier->settled = NULL;
        settled(tier->context);
    }
}

static void on_review(int fd, short events, void *argument)
{
    (void)fd, (void)events;
    review(argument);
}

static void deliver(struct tier *tier)
{
    struct list ops;
    list_init(&ops);
    list_splice(&ops, &tier->finished);
    if (!list_is_empty(&ops))
        tier->done(tier->context, &ops);
}

static void on_deliver(int fd, short events, void *argument)
{
    (void)fd, (void)events;
    deliver(argument);
}

struct tier *tier_create(struct event_base *base, const struct config *config,
                         const struct log *log, void (*done)(void *context, struct list *ops),
                         void *context, struct error *error)
{
    struct tier *tier = calloc(1, sizeof *tier);
    if (!tier) {
        error_set(error, "out of memory");
        return NULL;
    }
    tier->entry_size = FIRST_ENTRY_SIZE;
    list_init(&tier->backlog);
    list_init(&tier->waiting);
    list_init(&tier->finished);
    tier->done = done;
    tier->context = context;
    tier->group =
        (struct peer_group){base, &tier->settings, log, evtimer_new(base, on_review, tier)};
    tier->deliver_event = evtimer_new(base, on_deliver, tier);
    if (redis_settings_init(&tier->settings, config, error) &&
        keyspace_init(&tier->keyspace, config->namespace, error)) {
        if (tier->group.changed && tier->deliver_event)
            tier->topology = topology_create(base, &tier->settings, log, review, tier);
        if (tier->topology)
            return tier;
        error_set(error, "out of memory");
    }
    tier_destroy(tier);
    return NULL;
}

void tier_on_settled(struct tier *tier, void (*settled)(void *context))
{
    tier->settled = settled;
}

void tier_destroy(struct tier *tier)
{
    if (!tier)
        return;
    peer_destroy(tier->follower);
    topology_destroy(tier->topology);
    tier->topology = NULL;
    dispatch_waiting(tier, 0);
    while (!list_is_empty(&tier->finished))
        deliver(tier);

    alarm_destroy(tier->group.changed);
    alarm_destroy(tier->deliver_event);
    entry_codec_free(&tier->codec);
    keyspace_free(&tier->keyspace);
    redis_settings_free(&tier->settings);
    free(tier);
}
