/*
 * Takes a job's replies. A command is sent again only after an error that says it has not run.
 */
#include "base/clock.h"
#include "redis/command.h"
#include "redis/tier_parts.h"

enum {
    HASTY_RETRIES = 4, /* after these, two servers are probably pointing at each other */
    QUIET_MS = 10000,
};

static void log_refusal(const struct job *job, struct reply reply)
{
    struct tier *tier = job->tier;
    int64_t now_ms = clock_now_ms();
    if (now_ms < tier->quiet_until_ms || job->peer->state == PEER_DOWN)
        return;
    tier->quiet_until_ms = now_ms + QUIET_MS;
    /* The error may name a key, and keys may be sensitive. */
    const struct blob *prefix = tier->keyspace.entry_prefix;
    const char *key = memmem(reply.text.data, reply.text.size, prefix->data, prefix->size);
    if (key)
        reply.text.size = (size_t)(key - reply.text.data) + prefix->size;
    log_write(tier->group.log, LOG_LEVEL_WARNING, "Redis at %s:%u refused a command: %s",
              job->peer->endpoint.host, job->peer->endpoint.port, REDIS_ERROR_SHOW(reply));
}

/*
 * A server's identity does not vouch for a slot that it is still importing. So only what takes
 * values away follows an ASK. The log waits for the migration to end, and the rest fails.
 */
static enum redirection weigh_ask(enum shared_kind kind)
{
    if (kind == SHARED_INVALIDATE || kind == SHARED_CLEAR)
        return REDIRECTION_ASK;
    return kind == SHARED_SYNC || kind == SHARED_FOLLOW ? REDIRECTION_LATER : REDIRECTION_NONE;
}

static void take_error(struct job *job, struct reply error)
{
    int64_t now_ms = clock_now_ms();
    if (reply_is_error(error, "NOSCRIPT") && !job->with_source) {
        job->with_source = true;
        job_dispatch(job, now_ms);
        return;
    }
    enum redirection redirection =
        topology_heed(job->tier->topology, job->peer, error, &job->asked);
    if (redirection == REDIRECTION_NONE)
        log_refusal(job, error);
    if (redirection == REDIRECTION_ASK)
        redirection = weigh_ask(job_op(job)->kind);

    job->asking = redirection == REDIRECTION_ASK;
    if (redirection == REDIRECTION_NONE)
        job_finish(job);
    else if (redirection == REDIRECTION_LATER || ++job->setbacks > HASTY_RETRIES)
        job_postpone(job, now_ms);
    else
        job_dispatch(job, now_ms);
}

/* One GET of a job goes its own way. */
static void take_get_error(const struct job *job, struct shared_op *op, struct reply error)
{
    list_remove(&op->link);
    struct job *single = job_create(job->tier, op);
    if (!single)
        return;
    single->peer = job->peer;
    single->setbacks = job->setbacks;
    single->give_up_ms = job->give_up_ms;
    take_error(single, error);
}

static void take_gets(struct job *job, struct text replies)
{
    struct text clock = replies;
    for (unsigned i = 1; i < job->exchange.replies; i++)
        reply_take(&clock);
    int64_t now_us = operation_read_time_us(clock);
    if (now_us < 0)
        log_refusal(job, reply_next(&clock));

    uint64_t topology = topology_digest(job->tier->topology);
    struct reply head = {0};
    int64_t left = 0; /* of the present MGET's values */
    LIST_EACH(get, &job->ops, struct entry_op, op.link) {
        if (left == 0) {
            head = reply_next(&replies);
            left = job->exchange.replies > 2 ? 1 : job->count;
            if (head.type != '-' && (head.type != '*' || head.number != left))
                break;
        }
        left--;
        if (head.type == '-') {
            take_get_error(job, &get->op, head);
            continue;
        }
        struct text entry = reply_next(&replies).text;
        get->topology = topology;
        if (now_us >= 0 &&
            entry_format_read(&job->tier->codec, get, entry, job->peer->identity, now_us))
            get->op.status = SHARED_OK;
    }
    job_finish(job);
}

static void take_reply(struct job *job, struct text reply)
{
    struct shared_op *op = job_op(job);
    if (job->asking)
        reply_take(&reply);
    struct reply head = reply_next(&(struct text){reply.data, reply.size});
    if (head.type == '-') {
        take_error(job, head);
        return;
    }

    op->status = operation_read(op, reply);
    if (op->kind == SHARED_SYNC || op->kind == SHARED_CLEAR) {
        struct state_op *state = CONTAINER_OF(op, struct state_op, op);
        state->clustered = topology_is_clustered(job->tier->topology);
        if (op->status == SHARED_OK)
            state->topology = topology_digest(job->tier->topology);
        /* Another node may have seen the identity change first. Ours must not undo its repair. */
        if (op->status == SHARED_REFUSED)
            peer_recheck(job->peer);
    }
    job_finish(job);
}

void job_take_replies(struct job *job, struct text replies)
{
    if (job_op(job)->kind == SHARED_GET)
        take_gets(job, replies);
    else
        take_reply(job, replies);
}
