/*
 * What tools ask about the server. Redis answers if it can do so promptly; else Seawall does, so
 * that clients can connect and read the caches while Redis is away.
 */
#include "server/proxy/order.h"

#include "server/client.h"
#include "server/commands/commands.h"
#include "server/proxy/figures.h"
#include "server/proxy/relay.h"
#include "server/view.h"
#include "server/worker.h"

enum {
    PATIENCE_MS = 1000
};

/* Postpones the call until the first attempt to reach Redis has ended. */
static bool must_wait(const struct order *order)
{
    if (!proxy_is_settled(order->proxy))
        proxy_await(order->call);
    return order->call->client->session.postponed;
}

static bool finish_info(struct job *job, struct buffer *out)
{
    struct text own = buffer_text(&job->local);
    struct reply text = reply_next(&own);
    struct buffer theirs = {0}, merged = {0};
    for (size_t i = 0; i < job_count(job); i++) {
        struct text reply = job_reply(job, i);
        struct reply info = reply_next(&reply);
        if (info.type == '$')
            buffer_append(&theirs, (struct text){(const char *)&info.text, sizeof info.text});
    }
    figures_merge(text.text, (const void *)theirs.data, theirs.size / sizeof(struct text), &merged);
    if (text.type == '-' || theirs.failed || merged.failed)
        call_fail_memory(&job->call);
    else
        resp_write_verbatim(out, job->call.resp3, buffer_text(&merged));
    buffer_free(&theirs);
    buffer_free(&merged);
    return true;
}

bool face_info(const struct order *order)
{
    const struct call *call = order->call;
    if (call->count == 2 && text_is(call->words[1], "seawall"))
        return false;
    if (must_wait(order))
        return true;
    /* The figures are to show what the client has done so far. */
    if (order->traffic->open_commands > 0) {
        call->client->session.postponed = true;
        return true;
    }
    struct job *job = job_begin(call, finish_info);
    if (!job)
        return true;
    struct way way = {shard_next_slot(order->proxy, ANY_SLOT), .unordered = true};
    bool reaches = true;
    do {
        reaches &= proxy_reaches(order->proxy, way.slot);
        job_send(job, &way, relay_encode(call, call->words, call->count), 1);
    } while ((way.slot = shard_next_slot(order->proxy, way.slot)) != ANY_SLOT);
    job_hurry(job, reaches ? PATIENCE_MS : call->worker->view->config->redis_timeout_ms);
    struct call inner = job_enter(job, call);
    inner.resp3 = false;
    command_info(&inner);
    return true;
}

static bool is_secret_setting(struct text name)
{
    /* Redis 7 gives a name back in the letter case that was asked for. */
    struct text end = {name.data + name.size - MIN(name.size, 4), MIN(name.size, 4)};
    return text_is(end, "pass") || text_is(end, "auth");
}

/* Leaves out requirepass, masterauth and the like: a client has only Seawall's password. */
static bool finish_settings(struct job *job, struct buffer *out)
{
    struct text whole = spread_result(job), rest = whole;
    struct reply head = reply_next(&rest);
    if (head.type != '*' && head.type != '%') {
        buffer_append(out, whole);
        return true;
    }
    struct buffer kept = {0};
    size_t count = 0;
    for (const char *pair = rest.data; rest.size > 0; pair = rest.data) {
        struct text name = reply_next(&rest).text;
        if (reply_take(&rest).size == 0)
            break;
        if (!is_secret_setting(name)) {
            buffer_append(&kept, (struct text){pair, (size_t)(rest.data - pair)});
            count++;
        }
    }
    resp_write_map(out, head.type == '%', count);
    buffer_append(out, buffer_text(&kept));
    out->failed |= kept.failed;
    buffer_free(&kept);
    return true;
}

bool face_describe(const struct order *order)
{
    const struct call *call = order->call;
    bool is_config = text_is(call->words[0], "CONFIG"), is_own = call->count > 2 && !is_config;
    for (size_t i = 2; is_own && i < call->count; i++)
        is_own = call->words[i].size > 3 && strncasecmp(call->words[i].data, "SW.", 3) == 0;
    if (is_own || must_wait(order) || !proxy_reaches(order->proxy, ANY_SLOT))
        return call->client->session.postponed;
    struct order question = *order;
    question.way.patient = false;
    if (!is_config)
        return order_forward(&question);
    struct job *job =
        spread_clear_way(&question, &question.way) ? job_begin(call, finish_settings) : NULL;
    if (job)
        spread_send(job, &question, call->words, call->count);
    return true;
}
