#include "server/proxy/relay.h"

#include "redis/command.h"
#include "server/client.h"
#include "server/proxy/link.h"
#include "server/proxy/sample.h"
#include "server/worker.h"

#include <stdlib.h>

enum {
    KEPT_REQUEST_SIZE = 1 << 20
};

/* A client's run of commands to one link is one relay, with one trip. */
struct relay {
    struct pending pending;
    struct trip *trip;
    bool is_sampled; /* its first command is, and the reply to that has not begun */
    _Alignas(8) char note[];
};

static bool write_relay(struct pending *pending, struct buffer *out)
{
    struct relay *relay = CONTAINER_OF(pending, struct relay, pending);
    struct trip *trip = relay->trip;
    if (relay->is_sampled && trip->reply.size > 0) {
        sample_reply(trip->client->worker->sampler, relay->note, buffer_text(&trip->reply));
        relay->is_sampled = false;
    }
    buffer_append(out, buffer_text(&trip->reply));
    out->failed |= trip->reply.failed;
    trip_forget_reply(trip);
    return trip->done;
}

static void release_relay(struct pending *pending)
{
    struct relay *relay = CONTAINER_OF(pending, struct relay, pending);
    trip_release(relay->trip);
    free(relay);
}

static const struct pending_kind relay_kind = {write_relay, release_relay};

static inline bool extend_last(const struct call *call, const struct way *way, struct text request)
{
    struct pending *last = replies_last(call->replies);
    if (!last || last->kind != &relay_kind || last->following.size > 0)
        return false;
    struct trip *trip = CONTAINER_OF(last, struct relay, pending)->trip;
    struct link *link = trip->link;
    if (trip->done || trip->request.data || trip->way.effect != EFFECT_NONE ||
        link->trips.previous != &trip->queue_link || link->closed ||
        (way->patient && !trip->way.patient))
        return false;
    trip_extend(trip, link, request);
    return true;
}

static inline void send_noted(const struct call *call, const struct way *way, struct text request,
                              size_t count, struct text note)
{
    bool subscribes = way->effect == EFFECT_SUBSCRIBE || way->effect == EFFECT_UNSUBSCRIBE;
    bool alone = way->blocks || way->selects || way->effect != EFFECT_NONE;
    if (request.data && count == 1 && !alone && note.size == 0 && extend_last(call, way, request))
        return;
    struct relay *relay = request.data ? malloc(sizeof *relay + note.size) : NULL;
    struct trip *trip = relay ? trip_send(call->client, way, request, count, count - 1) : NULL;
    if (!trip) {
        free(relay);
        call_fail_memory(call);
        return;
    }
    const struct session *session = &call->client->session;
    trip->takes_pushes = count == 1 && call->replies == &session->replies &&
                         spool_size(&session->replay) == 0 && !trip->request.data;
    *relay = (struct relay){
        {&relay_kind, sizeof *relay + note.size + sizeof *trip, .exclusive = alone && !subscribes},
        trip,
        note.size > 0};
    memcpy(relay->note, note.data, note.size);
    replies_add(call->replies, &relay->pending);
}

void relay_send(const struct call *call, const struct way *way, struct text request, size_t count)
{
    send_noted(call, way, request, count, TEXT(""));
}

void relay_send_call(const struct call *call, const struct way *way, struct text note)
{
    send_noted(call, way, relay_encode(call, call->words, call->count), 1, note);
}

void relay_write_words(struct buffer *out, const struct text *words, size_t count)
{
    resp_write_array(out, count);
    for (size_t i = 0; i < count; i++)
        resp_write_bulk(out, words[i]);
}

struct text relay_encode(const struct call *call, const struct text *words, size_t count)
{
    if (words == call->words && count == call->count && call->raw.data[0] == '*')
        return call->raw;
    struct buffer *request = &call->worker->proxy->request;
    if (request->capacity > KEPT_REQUEST_SIZE)
        buffer_free(request);
    buffer_clear(request);
    relay_write_words(request, words, count);
    return relay_request(request);
}

void relay_write_renumbered(struct buffer *out, const struct call *call, size_t at, int64_t number)
{
    resp_write_array(out, call->count);
    for (size_t i = 0; i < call->count; i++) {
        if (i == at)
            redis_write_number(out, number);
        else
            resp_write_bulk(out, call->words[i]);
    }
}
