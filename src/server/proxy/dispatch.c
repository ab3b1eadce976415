/* Decides what becomes of a command: Seawall's own, Redis's, or some of each. */
#include "server/proxy/order.h"

#include "resp/reply.h"
#include "server/client.h"
#include "server/commands/commands.h"
#include "server/proxy/relay.h"
#include "server/proxy/sample.h"
#include "server/view.h"
#include "server/worker.h"

const struct cache_config *order_cache_of(const struct call *call, struct text key)
{
    const struct view *view = call->worker->view;
    struct key_params params;
    return view->config->cache_count > 0 ? key_route(view->router, key, &params) : NULL;
}

bool order_refuse(const struct call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    call_vfail(call, format, arguments);
    va_end(arguments);
    struct transaction *transaction = &call->client->session.transaction;
    transaction->aborted = transaction->open;
    return true;
}

bool order_keep(const struct order *order)
{
    (void)order;
    return false;
}

/* ---- Keys ---- */

static bool keep_asked_keys(struct job *job, struct buffer *out)
{
    (void)out;
    struct buffer *asked = &job->call.client->session.traffic.asked_keys;
    buffer_append(asked, job_reply(job, 0));
    return true;
}

/* Has Redis name the keys, and postpones the command until it has. */
static void ask_for_keys(const struct order *order)
{
    const struct call *call = order->call;
    struct way way = {.slot = ANY_SLOT};
    struct job *job = trip_clear_way(call, &way) ? job_begin(call, keep_asked_keys) : NULL;
    if (!job)
        return;
    struct buffer *request = &job->note;
    resp_write_array(request, call->count + 2);
    resp_write_string(request, "COMMAND");
    resp_write_string(request, "GETKEYS");
    for (size_t i = 0; i < call->count; i++)
        resp_write_bulk(request, call->words[i]);
    job_exclude(job);
    job_send(job, &way, relay_request(request), 1);
    call->client->session.postponed = true;
}

static bool find_keys(struct order *order)
{
    const struct call *call = order->call;
    if (call->command) {
        order->keys = call->words + 1;
        order->key_count =
            call->command->keys == KEYS_ALL ? call->count - 1 : call->command->keys == KEYS_FIRST;
        return true;
    }
    struct buffer *keys = &order->proxy->keys;
    struct text asked = buffer_text(&order->traffic->asked_keys);
    buffer_clear(keys);
    if (order->signature->flags & SIGNATURE_HIDES_KEYS && asked.size == 0) {
        ask_for_keys(order);
        return false;
    }
    if (reply_next(&asked).type != '*')
        signature_find_keys(order->signature, call->words, call->count, keys);
    for (struct reply key; (key = reply_next(&asked)).type;)
        buffer_append(keys, (struct text){(const char *)&key.text, sizeof key.text});
    order->keys = (const void *)keys->data;
    order->key_count = keys->size / sizeof(struct text);
    if (keys->failed)
        order_refuse(call, "OVERLOADED out of memory");
    return !keys->failed;
}

static void place_keys(struct order *order)
{
    bool channels = order->signature->flags & SIGNATURE_CHANNELS;
    for (size_t i = 0; i < order->key_count; i++) {
        bool cached = !channels && order_cache_of(order->call, order->keys[i]);
        order->cached_count += cached;
        if (cached && (order->call->command || order->rule->as_del))
            continue;
        int slot = proxy_slot_of(order->proxy, order->keys[i]);
        order->way.slot =
            order->way.slot == ANY_SLOT || order->way.slot == slot ? slot : MANY_SLOTS;
    }
}

/* ---- The way ---- */

/* XREAD and its like block only when they are told to. */
static bool blocks(const struct order *order)
{
    if (!(order->signature->flags & SIGNATURE_BLOCKS))
        return false;
    const struct call *call = order->call;
    bool reads_streams = text_is_between(order->signature->name, TEXT("xread"), TEXT(""));
    for (size_t i = 1; reads_streams && i < call->count; i++)
        if (text_is(call->words[i], "BLOCK"))
            return true;
    return !reads_streams;
}

/* What a command that Redis has not described might do, it does to a connection of its own. */
static void choose_way(struct order *order)
{
    unsigned flags = order->signature->flags;
    bool unknown = !(flags & SIGNATURE_KNOWN) && !order->call->command;
    struct way *way = &order->way;
    way->blocks = blocks(order);
    way->patient =
        way->blocks || flags & SIGNATURE_SLOW || order->call->raw.size > SHARED_REQUEST_SIZE;
    way->own = way->blocks || unknown || order->rule->flags & RULE_OWN ||
               order->call->raw.size > SHARED_REQUEST_SIZE;
    order->proxy->outdated |= unknown;
}

bool order_forward(const struct order *order)
{
    const struct call *call = order->call;
    if (!spread_clear_way(order, &order->way))
        return true;
    struct sample_note note;
    uint32_t weight = sampler_draw(call->worker->sampler, SAMPLE_PASSED);
    struct text noted = weight ? sample_command(order, weight, &note) : TEXT("");
    bool spreads = order->way.slot == MANY_SLOTS ||
                   (order->rule->flags & RULE_EVERYWHERE && proxy_is_clustered(order->proxy));
    if (!spreads) {
        relay_send_call(call, &order->way, noted);
        return true;
    }
    struct job *job = job_begin(call, spread_finish);
    if (job && order->way.effect != EFFECT_NONE)
        job_exclude(job);
    if (job)
        spread_send(job, order, call->words, call->count);
    return true;
}

/* ---- Deciding ---- */

static struct order order_of(const struct call *call)
{
    struct proxy *proxy = call->worker->proxy;
    const struct signature *signature =
        signature_find(&proxy->signatures, call->words, call->count);
    return (struct order){call,      proxy,           &call->client->session.traffic,
                          signature, signature->rule, .way.slot = ANY_SLOT};
}

/* Seawall's own commands that have nothing to do with Redis, or are malformed. */
static bool is_kept(const struct order *order)
{
    const struct command *command = order->call->command;
    if (!command)
        return false;
    if (command->subcommands)
        return order->rule->run == order_keep;
    return !command_accepts(command, order->call->count) || strncmp(command->name, "SW.", 3) == 0 ||
           (command->keys == KEYS_NONE && !order->rule->run);
}

static void run_own(const struct order *order)
{
    order->call->command->run(order->call);
}

static bool decide(struct order *order)
{
    const struct call *call = order->call;
    const struct rule *rule = order->rule;
    bool clustered = proxy_is_clustered(order->proxy);
    if (rule->refusal)
        return order_refuse(call, "%s", rule->refusal);
    if (clustered && rule->flags & RULE_NOT_IN_CLUSTER)
        return order_refuse(call, "ERR Seawall cannot pass '%s' on to a Redis Cluster",
                            order->signature->name.data);

    bool has_keys = !(rule->flags & RULE_KEYLESS);
    if (has_keys && (clustered || call->worker->view->config->cache_count > 0)) {
        if (!find_keys(order))
            return true;
        place_keys(order);
    }
    bool reads = call->command && call->command->flags & COMMAND_READS;
    bool only_reads_caches =
        reads && order->cached_count > 0 && order->cached_count == order->key_count;
    if (has_keys && !only_reads_caches && !order->proxy->informed &&
        !proxy_is_settled(order->proxy)) {
        proxy_await(call);
        return true;
    }
    if (order->cached_count > 0 && meeting_refuse(order))
        return true;
    choose_way(order);

    if (call->client->session.transaction.open && !(rule->flags & RULE_NOT_QUEUED))
        return exec_queue(order);
    if (reads && order->cached_count > 0 &&
        state_read_tracked(order, only_reads_caches ? run_own : meeting_run))
        return true;
    if (only_reads_caches)
        return false;
    if (order->cached_count > 0 && meeting_applies(order)) {
        meeting_run(order);
        return true;
    }
    return rule->run ? rule->run(order) : order_forward(order);
}

static bool take(const struct call *call)
{
    struct order order = order_of(call);
    if (!list_is_empty(&order.traffic->own_links) && state_intercept(&order))
        return true;
    bool taken = !is_kept(&order) && decide(&order);
    if (order.traffic->asked_keys.data && !call->client->session.postponed)
        buffer_free(&order.traffic->asked_keys);
    return taken;
}

bool proxy_take(const struct call *call)
{
    return call->client->session.traffic.marks.bytes.size > 0 ? exec_replay(call, take)
                                                              : take(call);
}

bool proxy_take_read(const struct call *call)
{
    size_t count = call->command->keys == KEYS_ALL ? call->count : 2, i = 1;
    while (i < count && order_cache_of(call, call->words[i]))
        i++;
    return i < count && take(call);
}

bool proxy_take_alone(const struct call *call)
{
    const struct rule *rule = rules;
    while (rule->name && !text_is(call->words[0], rule->name))
        rule++;
    if (rule->refusal || listing_refuse(call))
        return !rule->refusal || order_refuse(call, "%s", rule->refusal);

    /* There is no Redis to say where the keys are, or what the command would do to them. */
    static const struct signature writer = {.flags = SIGNATURE_WRITES};
    struct order order = {call,
                          .traffic = &call->client->session.traffic,
                          .signature = &writer,
                          .rule = rule,
                          .keys = call->words + 1,
                          .key_count = call->count - 1};
    struct buffer keys = {0};
    if (rule->as_del) {
        for (size_t i = 1; i < call->count; i += rule->step ? rule->step : call->count)
            buffer_append(&keys, (struct text){(const char *)&call->words[i], sizeof(struct text)});
        order.keys = (const void *)keys.data;
        order.key_count = keys.size / sizeof(struct text);
    }
    for (size_t i = 0; i < order.key_count; i++)
        order.cached_count += order_cache_of(call, order.keys[i]) != NULL;
    bool taken = order.cached_count > 0 && meeting_refuse(&order);
    if (!taken && order.cached_count > 0 && order.cached_count == order.key_count && !keys.failed) {
        taken = true;
        if (call->client->session.transaction.open)
            transaction_queue(call);
        else
            meeting_run(&order);
    }
    buffer_free(&keys);
    return taken;
}
