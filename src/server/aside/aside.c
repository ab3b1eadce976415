/*
 * A client's writes go by the proxy and its reads by memory or the service, so either could
 * overtake the other. A write therefore waits for the client's open reads of its keys. And until a
 * write is answered, reads of its keys follow it through the proxy; then the copies are forgotten,
 * before the client can see the reply.
 *
 * The one write that does not wait is the SET for which the client's own reads are being held.
 */
#include "server/aside/aside.h"

#include "base/clock.h"
#include "resp/reply.h"
#include "server/aside/service.h"
#include "server/client.h"
#include "server/proxy/shard.h"
#include "server/shared.h"
#include "server/worker.h"

#include <stdlib.h>

enum {
    EVENTS_AT_ONCE = 32,
    MAX_TOLD_NIL = 256,
};

struct written {
    size_t key_size;
    int64_t database;
    bool is_deleted;
    bool matters; /* to the desk */
};

/* It has no reply, and follows that of a write. */
struct aftermath {
    struct pending pending;
    struct client *client;
    struct aside_effects effects;
    uint64_t earlier_trips; /* the write's own have higher numbers */
};

static key_mask bit_of(uint64_t hash)
{
    return (key_mask)1 << (hash >> 58);
}

static key_mask writing(const struct aside_session *own)
{
    return own->older.mask | own->newer.mask;
}

static struct copy_scope scope_of(const struct session *session)
{
    return (struct copy_scope){session->database, session->aside.doubt_ms};
}

static void forget_queued(struct aside_session *session)
{
    buffer_free(&session->queued.keys);
    session->queued = (struct aside_effects){0};
    session->has_queued_select = false;
}

void aside_session_free(struct aside_session *session)
{
    forget_queued(session);
    buffer_free(&session->told_nil);
}

/* ---- Reads ---- */

ALWAYS_INLINE bool aside_find(const struct call *call, struct text key, uint64_t hash,
                              struct answer *answer)
{
    struct worker *worker = call->worker;
    const struct session *session = &call->client->session;
    struct copy_scope scope = scope_of(session);
    if (writing(&session->aside) & bit_of(hash) ||
        !copy_find(worker_reader(worker), &scope, key, hash, worker->now_ms, answer))
        return false;
    tally_add(&worker->tally, METRIC_aside_hits, 1);
    sampler_note_read(worker->sampler, key, hash, answer);
    return true;
}

enum aside_verdict aside_judge_read(const struct call *call)
{
    struct worker *worker = call->worker;
    struct session *session = &call->client->session;
    key_mask mask = 0;
    bool is_own = text_is(call->words[0], "SW.GET"), must_be_mine = is_own;
    for (size_t i = 1; i < call->count; i++) {
        const struct cache_config *cache = key_route_aside(worker->view->router, call->words[i]);
        if (!cache)
            return ASIDE_NOT_MINE;
        mask |= bit_of(hit_hash(worker->reader, call->words[i]));
        must_be_mine |= cache->wait_ms > 0;
    }
    if (!is_own && !aside_service_is_useful(worker->server->aside))
        return ASIDE_NOT_MINE;
    if (mask & writing(&session->aside)) {
        session->postponed = must_be_mine;
        return must_be_mine ? ASIDE_POSTPONED : ASIDE_NOT_MINE;
    }
    if (session->read_bytes == 0) {
        session->aside.reading = session->aside.last_fetched = 0;
        buffer_free(&session->aside.told_nil);
    }
    session->aside.reading |= mask;
    return ASIDE_READS;
}

bool aside_fetch(const struct call *call, struct errand *errand)
{
    struct worker *worker = call->worker;
    struct copy_scope scope = scope_of(&call->client->session);
    struct aside_session *own = &call->client->session.aside;
    uint64_t earlier = own->last_fetched;
    own->last_fetched = hit_hash(worker->reader, errand->request.key);
    tally_add(&worker->tally, METRIC_aside_misses, 1);
    worker_expect(worker, errand);
    bool is_twin = own->last_fetched == earlier;
    aside_service_read(worker->server->aside, &errand->request, &scope, call->client->id, is_twin);
    return is_twin;
}

static void *find_told_nil(const struct aside_session *own, uint64_t hash)
{
    struct text hashes = buffer_text(&own->told_nil);
    return memmem(hashes.data, hashes.size, &hash, sizeof hash);
}

void aside_note_nil(const struct call *call, struct text key)
{
    struct aside_session *own = &call->client->session.aside;
    const struct cache_config *cache = key_route_aside(call->worker->view->router, key);
    uint64_t hash = hit_hash(call->worker->reader, key);
    if (!cache || cache->wait_ms == 0 || find_told_nil(own, hash))
        return;
    if (own->told_nil.size == MAX_TOLD_NIL * sizeof hash)
        buffer_consume(&own->told_nil, sizeof hash);
    buffer_append(&own->told_nil, (struct text){(const char *)&hash, sizeof hash});
}

/* ---- When a write has been answered, or its client has gone ---- */

static struct text next_key(struct text *rest, struct written *written)
{
    memcpy(written, rest->data, sizeof *written);
    struct text key = {rest->data + sizeof *written, written->key_size};
    *rest = (struct text){key.data + key.size, rest->size - sizeof *written - key.size};
    return key;
}

/* To forget a copy is harmless, but a delete that Redis refused must not be repeated. */
static void apply(struct worker *worker, const struct aside_effects *effects, bool was_refused)
{
    const struct server *server = worker->server;
    struct copy_event events[EVENTS_AT_ONCE];
    struct written written;
    worker_end_read(worker);
    if (effects->flushes || effects->keys.failed)
        engine_tell_copies(server->engine, &(struct copy_event){.kind = COPY_FORGET_ALL}, 1);
    if (effects->keys.failed)
        return;
    for (struct text rest = buffer_text(&effects->keys); rest.size > 0;) {
        size_t count = 0;
        while (rest.size > 0 && count < COUNT_OF(events))
            events[count++] = (struct copy_event){COPY_FORGET, .key = next_key(&rest, &written)};
        engine_tell_copies(server->engine, events, count);
    }
    for (struct text rest = buffer_text(&effects->keys); rest.size > 0;) {
        struct text key = next_key(&rest, &written);
        if (written.matters)
            aside_service_note_write(server->aside, written.database, key,
                                     written.is_deleted && !was_refused);
    }
}

static void release(struct pending *pending)
{
    struct aftermath *aftermath = CONTAINER_OF(pending, struct aftermath, pending);
    struct aside_session *own = &aftermath->client->session.aside;
    apply(aftermath->client->worker, &aftermath->effects,
          aftermath->client->session.traffic.last_heeded <= aftermath->earlier_trips);
    if (aftermath->effects.is_blind)
        own->doubt_ms = clock_now_ms();
    if (own->older.count == 0) {
        own->older = own->newer;
        own->newer.mask = own->newer.count = 0;
    }
    if (--own->older.count == 0)
        own->older.mask = 0;
    buffer_free(&aftermath->effects.keys);
    free(aftermath);
}

/* Takes the effects. */
static void follow_up(const struct call *call, struct aside_effects *effects,
                      uint64_t earlier_trips)
{
    struct client *client = call->client;
    static const struct pending_kind kind = {.release = release};
    struct session *session = &client->session;
    const struct pending *last = replies_last(call->replies);
    struct aftermath *aftermath = malloc(sizeof *aftermath);
    if (!aftermath) {
        session->end = SESSION_DROPPED; /* or it might not read its own write */
        return;
    }
    *aftermath = (struct aftermath){
        {&kind, sizeof *aftermath + effects->keys.capacity, .exclusive = last && last->exclusive},
        client,
        *effects,
        earlier_trips};
    session->aside.newer.mask |= effects->mask;
    session->aside.newer.count++;
    *effects = (struct aside_effects){0};
    replies_add(call->replies, &aftermath->pending);
}

/* ---- Writes ---- */

static void add_keys(const struct call *call, const struct signature *signature, int64_t database,
                     struct aside_effects *effects)
{
    struct worker *worker = call->worker;
    struct buffer *found = &worker->proxy->keys;
    buffer_clear(found);
    signature_find_keys(signature, call->words, call->count, found);
    effects->is_blind |= found->failed;

    bool deletes = text_is(call->words[0], "DEL") || text_is(call->words[0], "UNLINK") ||
                   text_is(call->words[0], "GETDEL");
    const struct text *keys = (const void *)found->data;
    for (size_t i = 0; i < found->size / sizeof *keys; i++) {
        const struct cache_config *cache = key_route_aside(worker->view->router, keys[i]);
        if (!cache)
            continue;
        struct written written = {keys[i].size, database, deletes,
                                  cache->wait_ms > 0 || (deletes && cache->double_delete_ms > 0)};
        buffer_append(&effects->keys, (struct text){(const char *)&written, sizeof written});
        buffer_append(&effects->keys, keys[i]);
        uint64_t hash = hit_hash(worker->reader, keys[i]);
        effects->mask |= bit_of(hash);
        if (found->size == sizeof *keys)
            effects->filled = find_told_nil(&call->client->session.aside, hash);
    }
}

static struct aside_effects effects_of(const struct call *call, int64_t database)
{
    struct aside_effects effects = {0};
    const struct signature *signature =
        signature_find(&call->worker->proxy->signatures, call->words, call->count);
    unsigned flags = signature->flags;
    bool is_unknown = !(flags & SIGNATURE_KNOWN) &&
                      (!call->command || call->command->flags & COMMAND_INVALIDATES);
    bool is_script =
        flags & SIGNATURE_SCRIPT && !text_is_between(signature->name, TEXT(""), TEXT("_ro"));
    if (!(flags & SIGNATURE_WRITES) && !is_script && !is_unknown)
        return effects;
    add_keys(call, signature, database, &effects);
    effects.is_blind |= is_script || is_unknown || flags & SIGNATURE_HIDES_KEYS;
    effects.flushes = text_is(call->words[0], "FLUSHALL") || text_is(call->words[0], "FLUSHDB") ||
                      text_is(call->words[0], "SWAPDB");
    if (effects.is_blind || effects.flushes)
        effects.mask = ~(key_mask)0;
    return effects;
}

static void run_rewritten(const struct call *call, void (*run)(const struct call *call))
{
    struct buffer request = {0};
    aside_rewrite(call, &request);
    struct text *words =
        request.size && !request.failed ? calloc(call->count, sizeof *words) : NULL;
    struct call other = *call;
    if (words) {
        struct text rest = other.raw = buffer_text(&request);
        reply_next(&rest);
        for (size_t i = 0; i < call->count; i++)
            words[i] = reply_next(&rest).text;
        other.words = words;
        other.command = command_find(&call->worker->server->commands, words, call->count);
    }
    run(&other);
    free(words);
    buffer_free(&request);
}

static void add_to_queued(const struct call *call, const struct aside_effects *effects)
{
    struct aside_session *own = &call->client->session.aside;
    buffer_append(&own->queued.keys, buffer_text(&effects->keys));
    own->queued.keys.failed |= effects->keys.failed;
    own->queued.mask |= effects->mask;
    own->queued.is_blind |= effects->is_blind;
    own->queued.flushes |= effects->flushes;
    int64_t database;
    if (call->count == 2 && text_is(call->words[0], "SELECT") &&
        text_to_integer(call->words[1], &database) && database >= 0) {
        own->has_queued_select = true;
        own->queued_database = database;
    }
}

void aside_run(const struct call *call, void (*run)(const struct call *call))
{
    struct session *session = &call->client->session;
    struct aside_session *own = &session->aside;
    if (spool_size(&session->replay) > 0) {
        run(call); /* it was dealt with when it was queued */
        return;
    }
    bool is_open = session->transaction.open;
    bool executes = is_open && !session->transaction.aborted && text_is(call->words[0], "EXEC");
    if (!is_open)
        forget_queued(own);
    struct aside_effects fresh =
        effects_of(call, own->has_queued_select ? own->queued_database : session->database);
    struct aside_effects *effects = executes ? &own->queued : &fresh;
    uint64_t earlier_trips = session->traffic.trip_count;
    if (session->read_bytes > 0 && effects->mask & own->reading && !effects->filled)
        session->postponed = true;
    else if (fresh.keys.size > 0)
        run_rewritten(call, run);
    else
        run(call);

    if (!session->postponed && effects->filled)
        memset(effects->filled, 0, sizeof(uint64_t));
    if (!session->postponed && is_open && !executes)
        add_to_queued(call, effects);
    else if (!session->postponed && effects->mask)
        follow_up(call, effects, earlier_trips);
    buffer_free(&fresh.keys);
}
