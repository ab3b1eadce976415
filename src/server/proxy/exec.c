/*
 * Transactions. Redis's commands are queued here and sent at EXEC as one block, which a shared link
 * can carry; only WATCH needs a link of the client's own. If Seawall has a part too, the requests
 * are replayed once Redis has answered, and a mark for each says where its reply comes from.
 */
#include "server/proxy/order.h"

#include "redis/command.h"
#include "server/client.h"
#include "server/commands/commands.h"
#include "server/proxy/link.h"
#include "server/proxy/relay.h"
#include "server/worker.h"

#define MULTI TEXT("*1\r\n$5\r\nMULTI\r\n")
#define EXEC TEXT("*1\r\n$4\r\nEXEC\r\n")
/* Ends a transaction unrun, by a malformed command. A user may be denied DISCARD, and not this. */
#define SPOILER TEXT("*1\r\n$3\r\nGET\r\n")

enum mark {
    MARK_SEAWALL, /* it is run in the replay; so is any request past the last mark */
    MARK_REDIS,   /* its result is its reply */
    MARK_BOTH,    /* it is run in the replay, and given its result */
};

/* ---- Queueing ---- */

static void add_to_block(const struct order *order, enum mark mark, const struct text *words,
                         size_t count)
{
    struct transaction *transaction = &order->call->client->session.transaction;
    struct block *block = &transaction->block;
    if (block->count++ == 0) {
        buffer_append(&block->requests, MULTI);
        block->slot = ANY_SLOT;
    }
    relay_write_words(&block->requests, words, count);
    while (block->marks.size < transaction->count && !block->marks.failed)
        buffer_append_byte(&block->marks, MARK_SEAWALL);
    buffer_append_byte(&block->marks, (char)mark);
    block->requests.failed |= count == 0 || block->marks.failed;
    block->mixed |= mark != MARK_REDIS;
    block->own |= order->way.own && !order->way.blocks;
    block->patient |= order->way.patient && !order->way.blocks;
    block->selects |= order->rule->run == state_select;
    if (order->way.slot != ANY_SLOT)
        block->slot = block->slot == ANY_SLOT || block->slot == order->way.slot ? order->way.slot
                                                                                : MANY_SLOTS;
}

static bool finish_trial(struct job *job, struct buffer *out)
{
    struct text replies = job_reply(job, 0), reply = reply_take(&replies);
    buffer_append(out, reply);
    job->call.client->session.transaction.aborted |= reply.data[0] == '-';
    return true;
}

/* Redis words its own refusal, in a transaction that is thrown away, and so not where WATCH is. */
static void try_queueing(const struct order *order)
{
    const struct call *call = order->call;
    struct way way = {.slot = order->way.slot, .unordered = true, .trailing = 2};
    struct job *job = job_begin(call, finish_trial);
    if (!job)
        return;
    job_exclude(job);
    buffer_append(&job->note, MULTI);
    relay_write_words(&job->note, call->words, call->count);
    buffer_append(&job->note, SPOILER);
    buffer_append(&job->note, EXEC);
    job_send(job, &way, relay_request(&job->note), 4);
    add_to_block(order, MARK_REDIS, call->words, call->count);
    struct transaction *transaction = &call->client->session.transaction;
    buffer_append(&transaction->requests, call->raw);
    transaction->count++;
}

static bool finish_asking_leave(struct job *job, struct buffer *out)
{
    (void)out;
    struct text replies = job_reply(job, 0);
    struct reply reply = reply_next(&replies);
    job->call.worker->proxy->may_transact |= reply.type == '+';
    if (reply.type != '+')
        job->call.client->session.transaction.block.refusal =
            redis_error_is_final(reply)
                ? "NOPERM Redis does not let Seawall's user run MULTI"
                : "UNAVAILABLE Redis cannot take a transaction now; the command has not run";
    return true;
}

/*
 * If Redis refused MULTI, it would run the block's commands one by one. So until it has taken an
 * empty transaction, each begins by sending one. Else the call has been postponed or refused.
 */
static bool has_leave(const struct order *order)
{
    const struct call *call = order->call;
    struct block *block = &call->client->session.transaction.block;
    if (block->refusal)
        return !order_refuse(call, "%s", block->refusal);
    if (order->proxy->may_transact)
        return true;
    struct job *job = job_begin(call, finish_asking_leave);
    if (!job) {
        call->client->session.transaction.aborted = true;
        return false;
    }
    job_exclude(job);
    buffer_append(&job->note, MULTI);
    buffer_append(&job->note, EXEC);
    job_send(job, &(struct way){.slot = order->way.slot, .unordered = true, .trailing = 1},
             relay_request(&job->note), 2);
    call->client->session.postponed = true;
    return false;
}

bool exec_queue(const struct order *order)
{
    const struct call *call = order->call;
    const struct rule *rule = order->rule;
    const struct signature *signature = order->signature;
    bool everywhere = rule->flags & RULE_EVERYWHERE && !(rule->flags & RULE_AFTER_EXEC);
    if (rule->flags & RULE_NOT_IN_MULTI ||
        (proxy_is_clustered(order->proxy) && (everywhere || rule->run == state_select)))
        return order_refuse(call, "ERR Command not allowed inside a transaction");
    if (listing_refuse(call) || transaction_refuse_oversize(call))
        return true;

    bool meets = order->cached_count > 0 && meeting_applies(order);
    bool seawalls =
        rule->flags & RULE_AFTER_EXEC || (meets && order->cached_count == order->key_count);
    bool doubtful = !call->command && (!(signature->flags & SIGNATURE_KNOWN) ||
                                       signature->flags & SIGNATURE_NO_MULTI ||
                                       !signature_accepts(signature, call->count));
    if (!seawalls && !has_leave(order))
        return true;
    if (!seawalls && doubtful && call->raw.size <= SHARED_REQUEST_SIZE) {
        try_queueing(order);
        return true;
    }
    const struct text *words = call->words;
    size_t count = meets && !seawalls ? meeting_plain_words(order, &words) : call->count;
    if (!seawalls && !call->client->session.transaction.aborted)
        add_to_block(order, meets || rule->run ? MARK_BOTH : MARK_REDIS, words, count);
    transaction_queue(call);
    return true;
}

/* ---- WATCH ---- */

static struct link *watching_link(const struct traffic *traffic)
{
    LIST_EACH(link, &traffic->own_links, struct link, owner_link)
        if (link->watching)
            return link;
    return NULL;
}

/* Redis takes a MULTI or a WATCH inside a transaction lightly, and Valkey dooms the transaction. */
bool exec_refuse_nested(const struct order *order)
{
    bool dooms = order->call->client->session.transaction.open &&
                 order->signature->flags & SIGNATURE_NO_MULTI;
    if (dooms)
        try_queueing(order);
    return dooms;
}

bool exec_watch(const struct order *order)
{
    const struct call *call = order->call;
    if (exec_refuse_nested(order))
        return true;
    if (call->client->session.transaction.open && call->count > 1) {
        call_fail(call, "ERR WATCH inside MULTI is not allowed");
        return true;
    }
    if (call->count == 1)
        return order_refuse(call, "ERR wrong number of arguments for 'watch' command");
    struct order watch = *order;
    watch.way.effect = EFFECT_WATCH;
    if (!(watch.way.link = watching_link(order->traffic)))
        order->traffic->watched_slot = order->way.slot;
    else if (order->way.slot != order->traffic->watched_slot)
        watch.way.slot = MANY_SLOTS;
    return order_forward(&watch);
}

/* Returns false if the call has been postponed. */
static bool unwatch(const struct order *order)
{
    struct way way = {.link = watching_link(order->traffic), .effect = EFFECT_UNWATCH};
    if (!way.link)
        return true;
    if (!trip_clear_way(order->call, &way))
        return false;
    struct job *job = job_begin(order->call, NULL);
    if (job) {
        job_exclude(job);
        job_send(job, &way, TEXT("*1\r\n$7\r\nUNWATCH\r\n"), 1);
    }
    order->call->client->session.postponed = job != NULL;
    return false;
}

bool exec_unwatch(const struct order *order)
{
    if (order->call->count > 1)
        return order_refuse(order->call, "ERR wrong number of arguments for 'unwatch' command");
    if (unwatch(order))
        resp_write_status(order->call->out, "OK");
    return true;
}

bool exec_discard(const struct order *order)
{
    return order->call->client->session.transaction.open && !unwatch(order);
}

/* ---- EXEC ---- */

static bool finish_exec(struct job *job, struct buffer *out)
{
    struct session *session = &job->call.client->session;
    struct transaction *transaction = &session->transaction;
    struct text result = job_reply(job, 0), results = result;
    if (reply_next(&results).type == '*') {
        buffer_append(&session->traffic.results.bytes, results);
        out->failed |= session->traffic.results.bytes.failed;
        session->traffic.marks = (struct spool){.bytes = transaction->block.marks};
        transaction->block.marks = (struct buffer){0};
        transaction_replay(&job->call);
    } else {
        buffer_append(out, result);
    }
    transaction_discard(transaction);
    return true;
}

bool exec_run(const struct order *order)
{
    const struct call *call = order->call;
    struct transaction *transaction = &call->client->session.transaction;
    struct block *block = &transaction->block;
    struct way way = {block->count > 0 ? block->slot : ANY_SLOT, watching_link(order->traffic),
                      .own = block->own || block->selects ||
                             block->requests.size > SHARED_REQUEST_SIZE,
                      .patient = block->patient, .selects = block->selects};
    if (!transaction->open || (block->count == 0 && !way.link))
        return false;
    if (way.link && way.slot != ANY_SLOT && way.slot != order->traffic->watched_slot)
        block->slot = way.slot = MANY_SLOTS; /* kept, since the call comes again after UNWATCH */
    if (transaction->aborted || way.slot == MANY_SLOTS) {
        if (!unwatch(order))
            return true;
        if (transaction->aborted)
            return false;
        call_fail(call, "CROSSSLOT Keys in request don't hash to the same slot");
        transaction_discard(transaction);
        return true;
    }
    if (!trip_clear_way(call, &way))
        return true;

    way.effect = way.link ? EFFECT_UNWATCH : EFFECT_NONE;
    if (block->count == 0)
        buffer_append(&block->requests, MULTI);
    buffer_append(&block->requests, EXEC);
    struct text request = relay_request(&block->requests);
    if (!block->mixed && block->count == transaction->count) {
        relay_send(call, &way, request, block->count + 2);
        transaction_discard(transaction);
        return true;
    }
    struct job *job = job_begin(call, finish_exec);
    if (job) {
        job_exclude(job);
        job_send(job, &way, request, block->count + 2);
    }
    if (!job || job->failed)
        transaction_discard(transaction);
    return true;
}

bool exec_replay(const struct call *call, bool (*take)(const struct call *call))
{
    struct traffic *traffic = &call->client->session.traffic;
    enum mark mark = (enum mark)spool_text(&traffic->marks).data[0];
    struct text rest = spool_text(&traffic->results);
    struct text result = mark == MARK_SEAWALL ? (struct text){0} : reply_take(&rest);
    bool taken = true;
    if (mark == MARK_REDIS) {
        buffer_append(call->out, result);
    } else {
        traffic->given = result;
        taken = take(call);
        traffic->given = (struct text){0};
    }
    if (!call->client->session.postponed) {
        spool_take(&traffic->marks, 1);
        spool_take(&traffic->results, result.size);
    }
    return taken;
}
