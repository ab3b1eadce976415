#include "server/proxy/link.h"

#include "redis/command.h"
#include "server/budget.h"
#include "server/client.h"
#include "server/view.h"
#include "server/worker.h"

#include <errno.h>
#include <stdlib.h>

enum {
    SPARE_TICKS = 1000 / TICK_MS,
    PAUSE_SIZE = 1 << 20,
    HUGE_SIZE = 4 << 20,
};

static void move_to(struct link *link, struct list *list)
{
    list_remove(&link->member);
    list_prepend(list, &link->member);
}

static bool has_state(const struct link *link)
{
    return link->watching || link->tracking || link->monitoring || link->sticky ||
           link_is_subscribed(link) || (link->owner && link->owner->session.traffic.is_target);
}

static void resume(struct link *link)
{
    list_remove(&link->pause_link);
    if (link->paused_for)
        pipeline_pause(link->pipeline, false);
    link->paused_for = NULL;
}

static void disown(struct link *link)
{
    if (link->owner)
        link->owner->session.traffic.redis_id = 0;
    list_remove(&link->owner_link);
    link->owner = NULL;
    resume(link);
}

/* ---- Beginning and end ---- */

void link_close(struct link *link, const char *cause)
{
    link->closed = true;
    move_to(link, &link->shard->taken);
    pipeline_abort(link->pipeline, cause);
}

/* A client that loses its state in Redis loses its connection, as it would have there. */
static void on_failed(void *context, const char *cause)
{
    struct link *link = context;
    struct client *owner = link->owner;
    if (owner && (has_state(link) || link->ending)) {
        if (owner->session.end == SESSION_OPEN)
            owner->session.end = SESSION_QUIT;
        worker_schedule(owner->worker, owner);
    }
    disown(link);
    list_remove(&link->member);
    for (struct trip *trip; (trip = link_head(link));) {
        if (link->ending && trip->begun == 0)
            trip->skipped = trip->count;
        trip_fail(trip, link->greetings == 0, cause);
    }
    tally_add(&link->shard->proxy->worker->tally, METRIC_passthrough_connections, -1);
    pipeline_close(link->pipeline);
    buffer_free(&link->held);
    free(link);
}

void link_destroy(struct link *link)
{
    on_failed(link, "the node is stopping");
}

static void greet(struct link *link, bool own)
{
    struct buffer *out = pipeline_output(link->pipeline);
    link->greetings = 2U + link->resp3;
    link->greetings +=
        peer_write_login(out, link->shard->proxy->settings->credentials, link->database);
    if (link->resp3)
        REDIS_WRITE(out, "HELLO", "3");
    REDIS_WRITE(out, "CLIENT", "SETNAME", "seawall-proxy");
    if (own)
        REDIS_WRITE(out, "CLIENT", "ID");
    else
        REDIS_WRITE(out, "PING");
    pipeline_flush(link->pipeline);
}

void link_take_greeting(struct link *link, struct text frame)
{
    struct reply reply = reply_next(&frame);
    /* The last two may fail, as they do during a long script or for lack of permission. */
    if (reply.type == '-' &&
        (link->greetings > 2 || text_is_between(reply.text, TEXT("ERR max number"), TEXT("")))) {
        link_close(link, REDIS_ERROR_SHOW(reply));
        return;
    }
    if (--link->greetings > 0)
        return;
    link->redis_id = reply.type == ':' ? reply.number : 0;
    if (link->owner)
        link->owner->session.traffic.redis_id = link->redis_id;
    link_write(link, buffer_text(&link->held));
    pipeline_output(link->pipeline)->failed |= link->held.failed;
    buffer_free(&link->held);
    if (link->ending)
        pipeline_finish(link->pipeline);
}

static struct link *open_link(struct shard *shard, const struct lane *lane, struct error *error)
{
    struct proxy *proxy = shard->proxy;
    struct link *link = malloc(sizeof *link);
    if (link) {
        *link = (struct link){.shard = shard, .database = lane->database, .resp3 = lane->resp3};
        link->pipeline =
            pipeline_open(proxy->worker->base, proxy->settings, &shard->endpoint, on_failed, link);
    }
    if (!link || !link->pipeline) {
        error_set(error, "%s", strerror(errno));
        free(link);
        return NULL;
    }
    list_init(&link->trips);
    list_init(&link->owner_link);
    list_init(&link->pause_link);
    list_append(&shard->shared, &link->member);
    pipeline_tap(link->pipeline, frames_read);
    greet(link, lane->own);
    tally_add(&proxy->worker->tally, METRIC_passthrough_connections, 1);
    return link;
}

/* ---- Sharing and lending ---- */

static struct link *find(struct list *links, const struct lane *lane)
{
    LIST_EACH(link, links, struct link, member)
        if (link->database == lane->database && link->resp3 == lane->resp3)
            return link;
    return NULL;
}

static void retire(struct link *link)
{
    link->retired = true;
    link->shard->proxy->changes++;
    move_to(link, &link->shard->taken);
}

static struct link *borrow(struct shard *shard, struct client *client, const struct lane *lane,
                           struct error *error)
{
    struct list *own_links = &client->session.traffic.own_links;
    LIST_EACH(link, own_links, struct link, owner_link)
        if (link->shard == shard)
            return link;
    struct link *link = find(&shard->spare, lane);
    if (!link && !budget_has_descriptor(client->worker->server)) {
        error_set(error, "max number of clients reached, and this command needs a connection");
        return NULL;
    }
    if (!link && !(link = open_link(shard, lane, error)))
        return NULL;
    link->spare = false;
    link->owner = client;
    client->session.traffic.redis_id = link->redis_id;
    list_append(own_links, &link->owner_link);
    move_to(link, &shard->taken);
    return link;
}

static bool carries_for(const struct link *link, const struct client *client)
{
    LIST_EACH(trip, &link->trips, struct trip, queue_link)
        if (trip->client == client)
            return true;
    return false;
}

/*
 * Whether another client's reply holds the link up. To queue behind it would force it into memory.
 * But a client that is queued there already must stay, or it could overtake its own commands.
 */
static bool is_taken_up(const struct link *link, const struct client *client)
{
    if (link->paused_for)
        return link->paused_for != client;
    const struct trip *head = link_head(link);
    return link->streaming && head->begun + link->string_left >= HUGE_SIZE &&
           !carries_for(link, client);
}

struct link *link_for(struct shard *shard, struct client *client, const struct lane *lane,
                      struct error *error)
{
    if (lane->own)
        return borrow(shard, client, lane, error);
    struct link *link = find(&shard->shared, lane);
    if (link && !is_taken_up(link, client))
        return link;
    if (link)
        retire(link);
    return open_link(shard, lane, error);
}

void traffic_return_links(struct traffic *traffic)
{
    LIST_EACH(link, &traffic->own_links, struct link, owner_link) {
        if (has_state(link))
            continue;
        disown(link);
        link->quiet_ticks = 0;
        link->spare = !link->closed && !link->ending && link->database >= 0 && !link_head(link);
        if (link->spare)
            move_to(link, &link->shard->spare);
        else
            link_close(link, "its client has left");
    }
}

void traffic_close_links(struct traffic *traffic)
{
    traffic->is_target = false;
    LIST_EACH(link, &traffic->own_links, struct link, owner_link) {
        disown(link);
        link_close(link, "its client has left");
    }
}

/* ---- Sending ---- */

void link_write(struct link *link, struct text request)
{
    buffer_append(link->greetings > 0 ? &link->held : pipeline_output(link->pipeline), request);
    pipeline_flush(link->pipeline);
}

void link_send(struct link *link, struct trip *trip, struct text request, bool asking)
{
    if (!link_head(link))
        link->quiet_ticks = 0;
    link->patient_trips += trip->way.patient;
    if (trip->way.selects)
        link->database = -1;
    list_append(&link->trips, &trip->queue_link);
    trip->link = link;
    trip->asks = asking;
    trip->is_refused = false;
    if (asking)
        link_write(link, TEXT("*1\r\n$6\r\nASKING\r\n"));
    link_write(link, request);
}

/* ---- Back-pressure and time ---- */

/* A link stops reading only for a client that is not reading, and never ahead of another's reply.
 */
void link_hold_back(struct link *link, struct client *client)
{
    struct traffic *traffic = &client->session.traffic;
    if (traffic->held_bytes < PAUSE_SIZE || spool_size(&client->unsent) == 0 || link->paused_for)
        return;
    LIST_EACH(trip, &link->trips, struct trip, queue_link)
        if (trip->client && trip->client != client)
            return;
    link->paused_for = client;
    list_append(&traffic->paused_links, &link->pause_link);
    pipeline_pause(link->pipeline, true);
}

void traffic_resume(struct traffic *traffic)
{
    LIST_EACH(link, &traffic->paused_links, struct link, pause_link)
        resume(link);
}

void link_depose(struct link *link)
{
    link->deposed = true;
    if (link->spare || (link->owner && (has_state(link) || link->patient_trips > 0)))
        link_close(link, "the server is no longer a primary");
    else if (!link->owner)
        retire(link);
}

void link_tick(struct link *link)
{
    const struct config *config = link->shard->proxy->worker->view->config;
    bool patient = link->patient_trips > 0 && link->greetings == 0 && !link->deposed;
    if (link->closed || link->paused_for || patient) {
        link->quiet_ticks = 0;
        return;
    }
    int64_t quiet_ms = (int64_t)link->quiet_ticks++ * TICK_MS;
    if (link_head(link) && quiet_ms >= config->passthrough_timeout_ms) {
        link->shard->silent = true;
        link_close(link, "no answer within passthrough_timeout");
    } else if (!link_head(link) && !link->owner &&
               (link->retired || (link->spare && link->quiet_ticks > SPARE_TICKS) ||
                (!link->shard->primary && link->quiet_ticks > SPARE_TICKS))) {
        link_close(link, "it is idle");
    }
}
