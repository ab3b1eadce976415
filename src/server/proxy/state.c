/* Commands that leave state in a connection to Redis, and what that state means for the others. */
#include "server/proxy/order.h"

#include "redis/command.h"
#include "server/client.h"
#include "server/proxy/link.h"
#include "server/proxy/relay.h"
#include "server/shared.h"
#include "server/worker.h"

/* Keeps the client's own links in its database and protocol. Returns whether they already are. */
static bool follow(const struct call *call)
{
    struct session *session = &call->client->session;
    struct job *job = NULL;
    LIST_EACH(link, &session->traffic.own_links, struct link, owner_link) {
        bool selects = link->database != session->database;
        if (!selects && link->resp3 == session->resp3)
            continue;
        struct way way = {.link = link, .effect = EFFECT_FOLLOW};
        if (!job && (!trip_clear_way(call, &way) || !(job = job_begin(call, NULL))))
            return false;
        struct buffer *request = &job->note;
        buffer_clear(request);
        bool greets = link->resp3 != session->resp3;
        if (selects)
            redis_write_select(request, session->database);
        if (greets)
            REDIS_WRITE(request, "HELLO", session->resp3 ? "3" : "2");
        job_exclude(job);
        job_send(job, &way, relay_request(request), (size_t)selects + greets);
        link->database = session->database;
        link->resp3 = session->resp3;
    }
    return !job;
}

static bool is_subscribed(const struct traffic *traffic)
{
    LIST_EACH(link, &traffic->own_links, struct link, owner_link)
        if (link_is_subscribed(link))
            return true;
    return false;
}

bool state_intercept(const struct order *order)
{
    const struct call *call = order->call;
    const struct traffic *traffic = order->traffic;
    bool subscribes = order->rule->run == state_subscribe || order->rule->run == state_unsubscribe;
    if ((traffic->open_commands > 0 && traffic->lane.subscribes && !subscribes) || !follow(call)) {
        call->client->session.postponed = true;
        return true;
    }
    if (call->resp3 || order->rule->flags & RULE_SUBSCRIBER || !is_subscribed(traffic))
        return false;
    if (!text_is(call->words[0], "PING"))
        return order_refuse(call,
                            "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / "
                            "PING / QUIT / RESET are allowed in this context",
                            order->signature->name.data ? order->signature->name.data
                                                        : TEXT_SHOW(call->words[0]));
    if (call->count > 2)
        return false;
    resp_write_array(call->out, 2);
    resp_write_string(call->out, "pong");
    resp_write_bulk(call->out, call->count > 1 ? call->words[1] : TEXT(""));
    return true;
}

/* ---- Subscriptions ---- */

static struct way way_of(const struct order *order, enum effect effect)
{
    struct way way = order->way;
    way.effect = effect;
    way.channels = (enum channel_kind)order->rule->detail;
    way.channel_count = order->call->count - 1;
    /* Ordinary channels reach every shard, so they stay on the link that has the first. */
    LIST_EACH(link, &order->traffic->own_links, struct link, owner_link)
        if (way.channels != CHANNELS_SHARDED &&
            (link->subscriptions[CHANNELS_NAMED] || link->subscriptions[CHANNELS_MATCHED]))
            way.link = link;
    return way;
}

static bool subscribe(const struct order *order, enum effect effect)
{
    const struct call *call = order->call;
    struct way way = way_of(order, effect);
    /* Which link has which channels must be known before they are counted across links. */
    if (proxy_is_clustered(order->proxy) && order->traffic->open_commands > 0)
        call->client->session.postponed = true;
    if (!trip_clear_way(call, &way))
        return true;
    bool sent = way.slot == MANY_SLOTS;
    for (size_t i = 1; sent && i < call->count; i++) {
        struct text words[] = {call->words[0], call->words[i]};
        way.slot = proxy_slot_of(order->proxy, words[1]);
        way.channel_count = 1;
        relay_send(call, &way, relay_encode(call, words, 2), 1);
    }
    LIST_EACH(link, &order->traffic->own_links, struct link, owner_link) {
        if (call->count > 1 || effect == EFFECT_SUBSCRIBE || !link->subscriptions[way.channels])
            continue;
        way.link = link;
        relay_send(call, &way, relay_encode(call, call->words, 1), 1);
        sent = true;
    }
    if (!sent)
        relay_send(call, &way, relay_encode(call, call->words, call->count), 1);
    return true;
}

bool state_subscribe(const struct order *order)
{
    return subscribe(order, EFFECT_SUBSCRIBE);
}

bool state_unsubscribe(const struct order *order)
{
    return subscribe(order, EFFECT_UNSUBSCRIBE);
}

/* ---- Settings ---- */

bool state_set(const struct order *order)
{
    struct order setting = *order;
    setting.way.effect = (enum effect)order->rule->detail;
    return order_forward(&setting);
}

bool state_change(const struct order *order)
{
    const struct call *call = order->call;
    if (list_is_empty(&order->traffic->own_links))
        return false;
    if (order->traffic->open_commands > 0) {
        call->client->session.postponed = true;
        return true;
    }
    if (call->count > 1 && text_is(call->words[1], "2") && is_subscribed(order->traffic))
        return order_refuse(call, "ERR a subscribed connection cannot go back to RESP2");
    call->command->run(call);
    follow(call);
    return true;
}

bool state_select(const struct order *order)
{
    const struct call *call = order->call;
    int64_t index;
    if (!text_to_integer(call->words[1], &index) || index < 0)
        return false;
    if (index > 0)
        proxy_count_databases(order->proxy);
    if (index > 0 && !order->traffic->given.data &&
        (!proxy_is_settled(order->proxy) ||
         (order->proxy->asking && !order->proxy->counts_databases))) {
        proxy_await(call);
    } else if (index >= order->proxy->database_count &&
               !(proxy_is_clustered(order->proxy) && index < DATABASE_COUNT)) {
        call_fail(call, "ERR DB index is out of range");
    } else {
        call->client->session.database = index;
        resp_write_status(call->out, "OK");
    }
    return true;
}

bool state_reset(const struct order *order)
{
    if (order->traffic->open_commands > 0) {
        order->call->client->session.postponed = true;
        return true;
    }
    traffic_close_links(order->traffic);
    return false;
}

/* Redis waits for the connection's own last write, so one is made that follows all the client's. */
bool state_wait(const struct order *order)
{
    const struct call *call = order->call;
    struct way way = {ANY_SLOT, .own = true, .patient = true, .blocks = true};
    if (!trip_clear_way(call, &way))
        return true;
    struct buffer key = {0}, request = {0};
    buffer_printf(&key, "%s:wait", call->worker->view->config->namespace);
    if (buffer_string(&key)) {
        REDIS_WRITE(&request, "SET", key.data, "");
        REDIS_WRITE(&request, "DEL", key.data);
    }
    relay_write_words(&request, call->words, call->count);
    relay_send(call, &way, key.failed || request.failed ? (struct text){0} : buffer_text(&request),
               3);
    buffer_free(&key);
    buffer_free(&request);
    return true;
}

/* ---- Tracking ---- */

/* Sends the command with the client's number in words[at] changed to that of its link at Redis. */
static bool forward_renumbered(const struct order *order, size_t at, int64_t redis_id)
{
    const struct call *call = order->call;
    if (!trip_clear_way(call, &order->way))
        return true;
    struct buffer request = {0};
    relay_write_renumbered(&request, call, at, redis_id);
    relay_send(call, &order->way, relay_request(&request), 1);
    buffer_free(&request);
    return true;
}

bool state_unblock(const struct order *order)
{
    const struct call *call = order->call;
    if (call->count < 3)
        return order_forward(order);
    return forward_renumbered(order, 2,
                              roster_find_redis_id(call->worker->server, call->words[2], false));
}

bool state_track(const struct order *order)
{
    const struct call *call = order->call;
    struct order tracking = *order;
    tracking.way.effect =
        call->count > 2 && text_is(call->words[2], "OFF") ? EFFECT_UNTRACK : EFFECT_TRACK;
    size_t at = 3;
    while (at < call->count && !text_is(call->words[at], "REDIRECT"))
        at += text_is(call->words[at], "PREFIX") ? 2 : 1;
    order->traffic->redirects = at + 1 < call->count;
    if (!order->traffic->redirects)
        return order_forward(&tracking);
    int64_t redis_id = proxy_is_clustered(order->proxy)
                           ? 0
                           : roster_find_redis_id(call->worker->server, call->words[at + 1], true);
    if (redis_id == 0)
        return order_refuse(call, "ERR REDIRECT needs a client of this node that has already "
                                  "subscribed, and a Redis that is not a Cluster");
    return forward_renumbered(&tracking, at + 1, redis_id);
}

/* Redis never hears of a cache's keys, so the client is told at once not to keep them. */
bool state_read_tracked(const struct order *order, void (*run)(const struct order *order))
{
    const struct call *call = order->call;
    struct link *link = LIST_FRONT(&order->traffic->own_links, struct link, owner_link);
    if (!link || !link->tracking)
        return false;
    if (!call->resp3 || order->traffic->redirects)
        return order_refuse(call, "READTHROUGH a cache's keys cannot be tracked with REDIRECT or "
                                  "RESP2; read them on a connection without tracking");
    run(order);
    if (call->client->session.postponed)
        return true;
    struct buffer *pushes = &order->traffic->pushes;
    size_t size = pushes->size;
    resp_write_head(pushes, '>', 2);
    resp_write_string(pushes, "invalidate");
    resp_write_array(pushes, order->cached_count);
    for (size_t i = 0; i < order->key_count; i++)
        if (order_cache_of(call, order->keys[i]))
            resp_write_bulk(pushes, order->keys[i]);
    order->traffic->held_bytes += pushes->size - size;
    return true;
}
