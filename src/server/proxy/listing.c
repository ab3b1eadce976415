/* KEYS, SCAN and RANDOMKEY: over every shard, and without what Seawall keeps in Redis. */
#include "server/proxy/order.h"

#include "redis/slot.h"
#include "server/client.h"
#include "server/proxy/relay.h"
#include "server/view.h"
#include "server/worker.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    RANDOM_TRIES = 100
};

/* The glob of a KEYS or a SCAN, or NULL. */
static const struct text *glob_of(const struct call *call)
{
    if (text_is(call->words[0], "KEYS") && call->count == 2)
        return &call->words[1];
    if (text_is(call->words[0], "SCAN"))
        for (size_t i = 2; i + 1 < call->count; i += 2)
            if (text_is(call->words[i], "MATCH"))
                return &call->words[i + 1];
    return NULL;
}

/* Whether the glob begins with the cache's prefix, or is that cut short of its last separator. */
static bool aims_at(struct text glob, const struct cache_config *cache)
{
    struct text prefix = cache->literals[0];
    size_t same = 0;
    while (same < MIN(prefix.size, glob.size) && prefix.data[same] == glob.data[same])
        same++;
    return same > 0 && (same == prefix.size ||
                        (same + 1 == prefix.size && same < glob.size && glob.data[same] == '*'));
}

bool listing_refuse(const struct call *call)
{
    const struct config *config = call->worker->view->config;
    const struct text *glob = glob_of(call);
    for (size_t i = 0; glob && i < config->cache_count; i++) {
        const struct cache_config *cache = &config->caches[i];
        if (aims_at(*glob, cache) && !key_matches_any(config->passthrough, *glob))
            return order_refuse(
                call,
                "READTHROUGH the keys of cache %s cannot be listed; to invalidate them all, "
                "send SW.CLEAR %s",
                cache->name, cache->name);
    }
    return false;
}

static bool is_seawalls(const struct job *job, struct text key)
{
    struct text prefix = text_of(job->call.worker->view->config->namespace);
    return key.size > prefix.size && key.data[prefix.size] == ':' &&
           memcmp(key.data, prefix.data, prefix.size) == 0;
}

static void write_keys(const struct job *job, struct text keys, struct buffer *out)
{
    reply_next(&keys);
    size_t count = 0;
    struct text rest = keys;
    for (struct reply key; (key = reply_next(&rest)).type;)
        count += !is_seawalls(job, key.text);
    resp_write_array(out, count);
    for (struct reply key; (key = reply_next(&keys)).type;)
        if (!is_seawalls(job, key.text))
            resp_write_bulk(out, key.text);
}

static bool finish_keys(struct job *job, struct buffer *out)
{
    struct text result = spread_result(job);
    if (result.data[0] == '*')
        write_keys(job, result, out);
    else
        buffer_append(out, result);
    return true;
}

static struct job *begin(const struct order *order, job_finisher *finish)
{
    if (listing_refuse(order->call) || !spread_clear_way(order, &order->way))
        return NULL;
    return job_begin(order->call, finish);
}

bool listing_keys(const struct order *order)
{
    struct job *job = begin(order, finish_keys);
    if (job)
        spread_send(job, order, order->call->words, order->call->count);
    return true;
}

/* ---- SCAN ---- */

/* On a cluster, a cursor is a shard's own, times SLOT_COUNT, plus that shard's lowest slot. */
static bool finish_scan(struct job *job, struct buffer *out)
{
    struct text result = spread_result(job);
    if (result.data[0] != '*') {
        buffer_append(out, result);
        return true;
    }
    reply_next(&result);
    struct text cursor = reply_next(&result).text;
    char digits[RESP_HEAD_SIZE];
    int64_t inner;
    if (job->number != ANY_SLOT && text_to_integer(cursor, &inner)) {
        int slot =
            inner ? (int)job->number : shard_next_slot(job->call.worker->proxy, (int)job->number);
        snprintf(digits, sizeof digits, "%" PRIu64,
                 (uint64_t)inner * SLOT_COUNT + (unsigned)MAX(slot, 0));
        cursor = text_of(digits);
    }
    resp_write_array(out, 2);
    resp_write_bulk(out, cursor);
    write_keys(job, result, out);
    return true;
}

bool listing_scan(const struct order *order)
{
    const struct call *call = order->call;
    struct job *job = begin(order, finish_scan);
    if (!job)
        return true;
    int64_t cursor;
    job->number = ANY_SLOT;
    if (!proxy_is_clustered(order->proxy) || call->count < 2 ||
        !text_to_integer(call->words[1], &cursor) || cursor < 0) {
        spread_send(job, order, call->words, call->count);
        return true;
    }
    struct way way = order->way;
    way.slot = cursor ? (int)(cursor % SLOT_COUNT) : shard_next_slot(order->proxy, ANY_SLOT);
    job->number = way.slot;
    relay_write_renumbered(&job->note, call, 1, cursor / SLOT_COUNT);
    job_send(job, &way, relay_request(&job->note), 1);
    return true;
}

/* ---- RANDOMKEY ---- */

static void draw(struct job *job)
{
    const struct proxy *proxy = job->call.worker->proxy;
    struct way way = {.slot = shard_next_slot(proxy, ANY_SLOT)};
    job_restart(job);
    do
        job_send(job, &way, TEXT("*1\r\n$9\r\nRANDOMKEY\r\n"), 1);
    while ((way.slot = shard_next_slot(proxy, way.slot)) != ANY_SLOT);
}

static bool finish_random(struct job *job, struct buffer *out)
{
    bool any = false;
    for (size_t i = 0; i < job_count(job); i++) {
        size_t turn = i + job->call.client->session.traffic.trip_count / job_count(job);
        struct text result = job_reply(job, turn % job_count(job)), rest = result;
        struct reply key = reply_next(&rest);
        any |= key.type != '_';
        if (key.type != '_' && !is_seawalls(job, key.text)) {
            buffer_append(out, result);
            return true;
        }
    }
    if (any && ++job->number < RANDOM_TRIES) {
        draw(job);
        return false;
    }
    resp_write_nil(out, job->call.resp3);
    return true;
}

bool listing_random(const struct order *order)
{
    if (order->call->count > 1)
        return order_forward(order);
    struct job *job = begin(order, finish_random);
    if (job) {
        job_exclude(job);
        draw(job);
    }
    return true;
}
