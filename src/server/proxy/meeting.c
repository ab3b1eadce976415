/* Where Redis's commands meet the caches: writes to their keys, mixed keys, and flushes. */
#include "server/proxy/order.h"

#include "server/client.h"
#include "server/lookup.h"
#include "server/proxy/relay.h"
#include "server/view.h"
#include "server/worker.h"

static bool invalidates(const struct order *order)
{
    return order->rule->as_del || order->rule->flags & RULE_INVALIDATES;
}

bool meeting_applies(const struct order *order)
{
    return order->call->command || order->rule->as_del;
}

/* A SET that is to reply with the old value is no mere fill. */
static bool can_be_del(const struct order *order)
{
    const struct call *call = order->call;
    size_t step = order->rule->step;
    for (size_t i = 3; i < call->count && text_is(call->words[0], "SET"); i++)
        if (text_is(call->words[i], "GET"))
            return false;
    return order->rule->as_del && call->count > 2 && (step == 0 || (call->count - 1) % step == 0);
}

bool meeting_refuse(const struct order *order)
{
    unsigned flags = order->signature->flags;
    bool harmless = flags & SIGNATURE_KNOWN && !(flags & (SIGNATURE_WRITES | SIGNATURE_SCRIPT));
    if (order->call->command || harmless)
        return false;
    bool as_del = can_be_del(order);
    for (size_t i = 0; i < order->key_count; i++) {
        const struct cache_config *cache = order_cache_of(order->call, order->keys[i]);
        if (cache && !(as_del && cache->on_write == ON_WRITE_INVALIDATE))
            return order_refuse(order->call,
                                "READTHROUGH '%s' is a key of cache %s, which Seawall fills "
                                "itself: write the database, then DEL the key",
                                cache->sensitive ? cache->key : TEXT_SHOW(order->keys[i]),
                                cache->name);
    }
    return false;
}

static void add_word(struct buffer *words, struct text word)
{
    buffer_append(words, (struct text){(const char *)&word, sizeof word});
}

size_t meeting_plain_words(const struct order *order, const struct text **words)
{
    const struct call *call = order->call;
    struct buffer *plain = &order->proxy->words;
    size_t step = MAX(order->rule->step, 1);
    buffer_clear(plain);
    add_word(plain, call->words[0]);
    for (size_t i = 1; i < call->count; i += step)
        if (!order_cache_of(call, call->words[i]))
            for (size_t j = 0; j < step; j++)
                add_word(plain, call->words[i + j]);
    *words = (const void *)plain->data;
    return plain->failed ? 0 : plain->size / sizeof(struct text);
}

/* ---- Mixed keys ---- */

/* The note has a byte for each key: whether it is a cache's. */
static bool finish_values(struct job *job, struct buffer *out)
{
    struct text parts[] = {spread_result(job), buffer_text(&job->local)};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct text whole = parts[i];
        if (reply_next(&parts[i]).type == '-') {
            buffer_append(out, whole);
            return true;
        }
    }
    resp_write_array(out, job->note.size);
    for (size_t i = 0; i < job->note.size; i++) {
        struct text value = reply_take(&parts[(size_t)job->note.data[i]]);
        buffer_append(out,
                      value.size ? value : TEXT("-UNAVAILABLE a reload changed the caches\r\n"));
    }
    return true;
}

/* The note has the reply to give instead of the sum, if any. */
static bool finish_count(struct job *job, struct buffer *out)
{
    struct text parts[] = {buffer_text(&job->local), spread_result(job)};
    int64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct reply reply = reply_next(&(struct text){parts[i].data, parts[i].size});
        if (reply.type == '-') {
            buffer_append(out, parts[i]);
            return true;
        }
        sum += reply.number;
    }
    if (job->note.size > 0)
        buffer_append(out, buffer_text(&job->note));
    else
        resp_write_integer(out, sum);
    return true;
}

/* The note has the requests, and the number their database. */
static bool finish_unlinking(struct job *job, struct buffer *out)
{
    (void)out;
    struct text requests = buffer_text(&job->note);
    for (size_t i = 0; i < job_count(job); i++) {
        struct text request = reply_take(&requests), replies = job_reply(job, i);
        struct reply reply = reply_next(&replies);
        if (reply.type == ':' || reply_is_error(reply, "NOPERM"))
            continue;
        reply_next(&request);
        reply_next(&request);
        while (request.size > 0)
            arrears_add(job->call.worker->proxy, job->number, reply_next(&request).text);
    }
    return true;
}

/* For programs that still read the key from Redis. Nothing waits long for it, or fails with it. */
static void unlink_plain_keys(const struct call *call)
{
    struct proxy *proxy = call->worker->proxy;
    struct job *job = job_begin(call, finish_unlinking);
    if (!job)
        return;
    job->number = call->client->session.database;
    size_t step = proxy_is_clustered(proxy) ? 1 : call->count - 1;
    for (size_t i = 1; i < call->count; i += step) {
        struct way way = {proxy_slot_of(proxy, call->words[i]), .unordered = true};
        if (!proxy_reaches(proxy, way.slot)) {
            for (size_t j = 0; j < step; j++)
                arrears_add(proxy, job->number, call->words[i + j]);
            continue;
        }
        struct buffer *requests = &job->note;
        size_t start = requests->size;
        resp_write_array(requests, 1 + step);
        resp_write_string(requests, "UNLINK");
        for (size_t j = 0; j < step; j++)
            resp_write_bulk(requests, call->words[i + j]);
        if (!requests->failed)
            job_send(job, &way, (struct text){requests->data + start, requests->size - start}, 1);
    }
    job_hurry(job, call->worker->view->config->redis_timeout_ms);
}

static void run_cached_part(struct job *job, const struct order *order)
{
    struct buffer words = {0};
    add_word(&words, order->call->words[0]);
    for (size_t i = 0; i < order->key_count; i++) {
        bool cached = order_cache_of(order->call, order->keys[i]);
        if (cached)
            add_word(&words, order->keys[i]);
        if (job->finish == finish_values)
            buffer_append_byte(&job->note, (char)cached);
    }
    struct call inner = job_enter(job, order->call);
    inner.words = (const void *)words.data;
    inner.count = words.size / sizeof(struct text);
    if (words.failed) {
        job->failed = true;
    } else if (invalidates(order)) {
        if (order->proxy)
            unlink_plain_keys(&inner);
        lookup_count(&inner, REQUEST_INVALIDATE);
    } else {
        inner.command->run(&inner);
    }
    job_leave(job);
    buffer_free(&words);
}

void meeting_run(const struct order *order)
{
    bool mixed = order->cached_count < order->key_count;
    if (mixed && !spread_clear_way(order, &order->way))
        return;
    struct job *job =
        job_begin(order->call, order->rule->merge == MERGE_JOIN ? finish_values : finish_count);
    if (!job)
        return;
    if (order->rule->as_del)
        buffer_append(&job->note, text_of(order->rule->as_del));
    if (mixed) {
        const struct text *words;
        size_t count = meeting_plain_words(order, &words);
        job->failed = count == 0;
        if (count > 0)
            spread_send(job, order, words, count);
    }
    run_cached_part(job, order);
}

/* ---- Flushes ---- */

static bool finish_clearing(struct job *job, struct buffer *out)
{
    struct text cleared = buffer_text(&job->local);
    buffer_append(out, cleared.data[0] == '-' ? cleared : buffer_text(&job->note));
    return true;
}

static void clear_caches(struct job *job, struct text reply)
{
    const struct config *config = job->call.worker->view->config;
    struct buffer words = {0};
    struct call inner = job_enter(job, &job->call);
    add_word(&words, TEXT(""));
    for (size_t i = 0; i < config->cache_count; i++) {
        add_word(&words, text_of(config->caches[i].name));
        inner.raw.size += strlen(config->caches[i].name);
    }
    inner.words = (const void *)words.data;
    inner.count = words.size / sizeof(struct text);
    job->failed |= words.failed;
    if (!words.failed && inner.count > 1)
        lookup_count(&inner, REQUEST_CLEAR);
    buffer_free(&words);
    buffer_append(&job->note, reply);
    job->finish = finish_clearing;
    job_leave(job);
}

/* After Redis, so that the record of it is not flushed too. A flush of unknown fate counts. */
static bool finish_flush(struct job *job, struct buffer *out)
{
    struct text result = spread_result(job), rest = result;
    struct reply reply = reply_next(&rest);
    if (reply.type == '-' && !reply_is_error(reply, "UNAVAILABLE")) {
        buffer_append(out, result);
        return true;
    }
    clear_caches(job, result);
    return false;
}

bool meeting_flush(const struct order *order)
{
    const struct call *call = order->call;
    struct job *job = spread_clear_way(order, &order->way) ? job_begin(call, finish_flush) : NULL;
    if (job) {
        job_exclude(job);
        spread_send(job, order, call->words, call->count);
    }
    return true;
}

void proxy_clear_caches(const struct call *call)
{
    if (call->count > 2 || (call->count == 2 && !text_is(call->words[1], "SYNC") &&
                            !text_is(call->words[1], "ASYNC"))) {
        call_fail(call, "ERR syntax error");
        return;
    }
    struct job *job = job_begin(call, NULL);
    if (job)
        clear_caches(job, TEXT("+OK\r\n"));
}
