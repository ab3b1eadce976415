/* Commands that concern several of a cluster's shards: sends the parts, and merges their replies.
 */
#include "server/proxy/order.h"

#include "server/client.h"
#include "server/proxy/relay.h"

#include <stdlib.h>

bool spread_clear_way(const struct order *order, const struct way *way)
{
    const struct call *call = order->call;
    if (order->traffic->given.data)
        return true;
    if (way->slot == MANY_SLOTS && !order->rule->step)
        return !order_refuse(call, "CROSSSLOT Keys in request don't hash to the same slot");
    if (way->slot == MANY_SLOTS && (call->count - 1) % order->rule->step != 0)
        return !order_refuse(call, "ERR wrong number of arguments for '%s' command",
                             order->rule->name);
    return trip_clear_way(call, way);
}

void spread_send(struct job *job, const struct order *order, const struct text *words, size_t count)
{
    const struct call *call = order->call;
    size_t step = order->rule->step;
    struct way way = order->way;
    job->merge = order->rule->merge;
    if (order->traffic->given.data) {
        buffer_append(&job->merged, order->traffic->given);
        job->failed |= job->merged.failed;
    } else if (order->rule->flags & RULE_EVERYWHERE && proxy_is_clustered(order->proxy)) {
        way.slot = shard_next_slot(order->proxy, ANY_SLOT);
        do
            job_send(job, &way, relay_encode(call, words, count), 1);
        while ((way.slot = shard_next_slot(order->proxy, way.slot)) != ANY_SLOT);
    } else if (way.slot == MANY_SLOTS) {
        /* Keys seldom share a slot, and one alone is never told to try again during a migration. */
        for (size_t i = 1; i < count; i += step) {
            struct text part[] = {words[0], words[i], words[i + step - 1]};
            way.slot = proxy_slot_of(order->proxy, words[i]);
            job_send(job, &way, relay_encode(call, part, 1 + step), 1);
        }
    } else {
        job_send(job, &way, relay_encode(call, words, count), 1);
    }
}

/* ---- Merging ---- */

static void merge_sum(struct job *job)
{
    int64_t sum = 0;
    for (size_t i = 0; i < job_count(job); i++) {
        struct text reply = job_reply(job, i);
        sum += reply_next(&reply).number;
    }
    resp_write_integer(&job->merged, sum);
}

static void merge_join(struct job *job)
{
    int64_t count = 0;
    for (size_t i = 0; i < job_count(job); i++) {
        struct text reply = job_reply(job, i);
        count += reply_next(&reply).number;
    }
    resp_write_array(&job->merged, (size_t)count);
    for (size_t i = 0; i < job_count(job); i++) {
        struct text reply = job_reply(job, i);
        reply_next(&reply);
        buffer_append(&job->merged, reply);
    }
}

static int compare_texts(const void *one, const void *other)
{
    const struct text *a = one, *b = other;
    return a->size != b->size ? (a->size > b->size) - (a->size < b->size)
                              : memcmp(a->data, b->data, a->size);
}

static void merge_union(struct job *job)
{
    struct buffer list = {0};
    for (size_t i = 0; i < job_count(job); i++) {
        struct text reply = job_reply(job, i);
        reply_next(&reply);
        for (struct text item; (item = reply_take(&reply)).size > 0;)
            buffer_append(&list, (struct text){(const char *)&item, sizeof item});
    }
    struct text *items = (void *)list.data;
    size_t count = list.size / sizeof *items, kept = 0;
    if (count > 0)
        qsort(items, count, sizeof *items, compare_texts);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || !text_equal(items[kept - 1], items[i]))
            items[kept++] = items[i];
    resp_write_array(&job->merged, kept);
    for (size_t i = 0; i < kept; i++)
        buffer_append(&job->merged, items[i]);
    job->merged.failed |= list.failed;
    buffer_free(&list);
}

/* The replies have one shape, and their integers are combined. */
static void merge_each(struct job *job)
{
    buffer_append(&job->merged, job_reply(job, 0));
    for (size_t i = 1; i < job_count(job); i++) {
        struct buffer before = job->merged;
        job->merged = (struct buffer){.failed = before.failed};
        struct text ours = buffer_text(&before), theirs = job_reply(job, i);
        for (const char *at = ours.data; ours.size > 0 && !before.failed; at = ours.data) {
            struct reply a = reply_next(&ours), b = reply_next(&theirs);
            if (a.type != ':')
                buffer_append(&job->merged, (struct text){at, (size_t)(ours.data - at)});
            else if (job->merge == MERGE_EACH_ALL)
                resp_write_integer(&job->merged, a.number && b.number);
            else
                resp_write_integer(&job->merged, a.number + b.number);
        }
        buffer_free(&before);
    }
}

struct text spread_result(struct job *job)
{
    for (size_t i = 0; i < job_count(job); i++) {
        struct text reply = job_reply(job, i);
        if ((reply.data[0] == '-') != (job->merge == MERGE_ANY))
            return reply;
    }
    static void (*const mergers[])(struct job * job) = {
        [MERGE_SUM] = merge_sum,       [MERGE_JOIN] = merge_join,     [MERGE_UNION] = merge_union,
        [MERGE_EACH_ALL] = merge_each, [MERGE_EACH_SUM] = merge_each,
    };
    if (job_count(job) > 1 && mergers[job->merge])
        mergers[job->merge](job);
    else if (job_count(job) > 0)
        return job_reply(job, 0);
    return job->merged.failed ? TEXT("-OVERLOADED out of memory\r\n") : buffer_text(&job->merged);
}

bool spread_finish(struct job *job, struct buffer *out)
{
    buffer_append(out, spread_result(job));
    return true;
}
