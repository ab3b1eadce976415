#include "server/proxy/trip.h"

#include "base/clock.h"
#include "net/alarm.h"
#include "server/client.h"
#include "server/proxy/link.h"
#include "server/worker.h"

#include <stdlib.h>

enum {
    MAX_REDIRECTIONS = 16,
    RETRY_MS = 10,
    MAX_RETRIES = 500,
};

static struct traffic *traffic_of(const struct trip *trip)
{
    return trip->client && !trip->way.unordered ? &trip->client->session.traffic : NULL;
}

/* ---- Order ---- */

static inline bool same_lane(const struct lane *a, const struct lane *b)
{
    return a->version == b->version && a->database == b->database && a->resp3 == b->resp3 &&
           a->own == b->own && a->subscribes == b->subscribes;
}

bool trip_clear_way(const struct call *call, const struct way *way)
{
    struct session *session = &call->client->session;
    struct traffic *traffic = &session->traffic;
    const struct proxy *proxy = call->worker->proxy;
    struct lane lane = {
        .version = proxy->changes + topology_moves(proxy->topology),
        .database = session->database,
        .resp3 = session->resp3,
        .own = way->own || !list_is_empty(&traffic->own_links),
        .subscribes = way->effect == EFFECT_SUBSCRIBE || way->effect == EFFECT_UNSUBSCRIBE,
    };
    if (traffic->open_commands == 0)
        traffic->lane = lane;
    else if (!same_lane(&lane, &traffic->lane) || traffic->delayed_trips > 0 ||
             traffic->open_commands >= MAX_OPEN_COMMANDS ||
             traffic->open_bytes + traffic->open_commands * traffic->reply_guess >= WINDOW_SIZE)
        session->postponed = true;
    return !session->postponed;
}

/* ---- Replies ---- */

void trip_add_bytes(struct trip *trip, struct text bytes)
{
    if (!trip->client || trip->count - trip->missing < trip->skipped || trip->redirection.size > 0)
        return;
    size_t size = trip->reply.size;
    buffer_append(&trip->reply, bytes);
    trip->client->session.traffic.held_bytes += trip->reply.size - size;
}

static void cut_reply(struct trip *trip, size_t size)
{
    if (trip->client)
        trip->client->session.traffic.held_bytes -= trip->reply.size - size;
    trip->reply.size = size;
}

void trip_forget_reply(struct trip *trip)
{
    cut_reply(trip, 0);
}

static void destroy(struct trip *trip)
{
    buffer_free(&trip->reply);
    buffer_free(&trip->redirection);
    free(trip);
}

static void close_account(struct trip *trip)
{
    struct traffic *traffic = traffic_of(trip);
    if (!traffic)
        return;
    traffic->open_commands -= trip->count;
    traffic->open_bytes -= trip->size;
    if (traffic->open_commands == 0)
        traffic_return_links(traffic);
}

static void finish(struct trip *trip)
{
    list_remove(&trip->queue_link);
    trip->done = true;
    close_account(trip);
    if (trip->client)
        worker_schedule(trip->client->worker, trip->client);
    else
        destroy(trip);
}

static void answer_with(struct trip *trip, const char *message)
{
    struct buffer error = {0};
    buffer_clear(&trip->redirection);
    resp_write_error(&error, text_of(message));
    trip->reply.failed |= error.failed;
    for (; trip->missing > 0; trip->missing--)
        trip_add_bytes(trip, buffer_text(&error));
    buffer_free(&error);
    finish(trip);
}

void trip_fail(struct trip *trip, bool may_have_run, const char *cause)
{
    /* Half of a reply cannot be taken back from the client. */
    if (trip->begun <= trip->reply.size)
        cut_reply(trip, trip->reply.size - trip->begun);
    else if (trip->client)
        trip->client->session.end = SESSION_DROPPED;
    if (trip->client)
        tally_add(&trip->client->worker->tally, METRIC_passthrough_failures,
                  (int64_t)trip->missing);
    struct error error;
    error_set(&error, "UNAVAILABLE Redis: %s; the command %s", cause,
              may_have_run ? "may or may not have run" : "has not run");
    answer_with(trip, error.message);
}

void trip_release(struct trip *trip)
{
    trip_forget_reply(trip);
    if (traffic_of(trip) && !trip->is_refused)
        traffic_of(trip)->last_heeded = trip->number;
    if (trip->done) {
        destroy(trip);
        return;
    }
    close_account(trip);
    trip->client = NULL;
}

/* ---- Sending ---- */

static void depart(struct trip *trip, struct shard *shard, struct text request, bool asking,
                   struct error *error)
{
    struct link *link = trip->way.link;
    if (!link && shard)
        link = link_for(shard, trip->client, &trip->lane, error);
    if (link)
        link_send(link, trip, request, asking);
    else
        trip_fail(trip, false, error->message);
}

static void open_account(struct trip *trip, size_t count, size_t size)
{
    trip->count += count;
    trip->missing += count;
    trip->size += size;
    struct traffic *traffic = traffic_of(trip);
    if (traffic) {
        traffic->open_commands += count;
        traffic->open_bytes += size;
    }
    tally_add(&trip->client->worker->tally, METRIC_passthrough_commands, (int64_t)count);
}

struct trip *trip_send(struct client *client, const struct way *way, struct text request,
                       size_t count, size_t skipped)
{
    struct proxy *proxy = client->worker->proxy;
    struct traffic *traffic = &client->session.traffic;
    bool clustered = proxy_is_clustered(proxy);
    struct trip *trip = malloc(sizeof *trip + (clustered ? request.size : 0));
    if (!trip)
        return NULL;
    *trip = (struct trip){.client = client, .way = *way, .skipped = skipped};
    if (way->unordered) {
        trip->lane.database = clustered ? 0 : client->session.database;
    } else {
        trip->lane = traffic->lane;
        trip->number = ++traffic->trip_count;
    }
    if (clustered)
        trip->request = (struct text){memcpy(trip + 1, request.data, request.size), request.size};
    list_init(&trip->queue_link);
    open_account(trip, count, request.size);
    struct error error;
    depart(trip, way->link ? NULL : shard_for(proxy, way->slot, &error), request, false, &error);
    return trip;
}

void trip_extend(struct trip *trip, struct link *link, struct text request)
{
    trip->number = ++trip->client->session.traffic.trip_count;
    open_account(trip, 1, request.size);
    link_write(link, request);
}

/* ---- Redirection ---- */

/* A script can make up any error, so one that names another slot is not believed. */
void trip_note_error(struct trip *trip, struct text frame)
{
    struct reply error = reply_next(&(struct text){frame.data, frame.size});
    trip->is_refused = trip->missing == 1;
    if (!trip->request.data || trip->redirection.size > 0)
        return;
    bool moved = reply_is_error(error, "MOVED") || reply_is_error(error, "ASK");
    if (moved ? trip->way.slot < 0 || strtol(error.text.data + strcspn(error.text.data, " \r"),
                                             NULL, 10) == trip->way.slot
              : text_is_between(error.text, TEXT("TRYAGAIN Multiple keys"), TEXT("")))
        buffer_append(&trip->redirection, frame);
}

/* To wait is to fall behind, so only a client's latest trip may. */
static bool delay(struct trip *trip, struct proxy *proxy)
{
    struct traffic *traffic = traffic_of(trip);
    if (!traffic || trip->number != traffic->trip_count || trip->tries > MAX_RETRIES ||
        (!evtimer_pending(proxy->retry, NULL) && !alarm_set(proxy->retry, RETRY_MS)))
        return false;
    traffic->delayed_trips++;
    list_append(&proxy->delayed, &trip->queue_link);
    return true;
}

void trip_retry_delayed(struct proxy *proxy)
{
    LIST_EACH(trip, &proxy->delayed, struct trip, queue_link) {
        list_remove(&trip->queue_link);
        if (!trip->client) {
            finish(trip);
            continue;
        }
        trip->client->session.traffic.delayed_trips--;
        struct error error;
        depart(trip, shard_for(proxy, trip->way.slot, &error), trip->request, false, &error);
    }
}

static bool redirect(struct trip *trip, const struct shard *from)
{
    struct proxy *proxy = from->proxy;
    struct text frame = buffer_text(&trip->redirection);
    struct peer *peer = topology_visit(proxy->topology, &from->endpoint, clock_now_ms()).peer;
    struct endpoint target;
    enum redirection kind =
        peer ? topology_heed(proxy->topology, peer, reply_next(&frame), &target) : REDIRECTION_NONE;
    buffer_clear(&trip->redirection);
    trip->tries++;
    if (kind == REDIRECTION_NONE || trip->way.link || (trip->lane.own && !trip->client))
        return false;
    if (kind == REDIRECTION_LATER)
        return delay(trip, proxy);
    if (trip->tries > MAX_REDIRECTIONS && delay(trip, proxy))
        return true;
    if (trip->tries > MAX_REDIRECTIONS)
        return false;
    struct error error;
    depart(trip, shard_at(proxy, &target, &error), trip->request, kind == REDIRECTION_ASK, &error);
    return true;
}

void trip_end(struct trip *trip, struct link *link)
{
    if (trip->redirection.size == 0) {
        finish(trip);
        return;
    }
    list_remove(&trip->queue_link);
    trip->missing = trip->count;
    if (!redirect(trip, link->shard))
        answer_with(trip, "TRYAGAIN the keys are moving between shards; the command has not run");
}
