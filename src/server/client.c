/*
 * Back-pressure: nothing is run while replies are unsent, and little is read while nothing is run.
 * But some clients write a whole pipeline before they read, and would then wait for us as we wait
 * for them. So from one that has stalled, requests are read on, up to MAX_BACKLOG_SIZE.
 * Likewise behind a blocking command, or its client could leave unnoticed and still take a job.
 */
#include "server/client.h"

#include "base/clock.h"
#include "net/tls.h"
#include "server/budget.h"
#include "server/http/http.h"
#include "server/sending.h"
#include "server/shared.h"
#include "server/worker.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    WRITES_IN_A_TURN = 2,
    GIVE_UP_MS = 10000, /* on a stalled client whose backlog is full */
    LINGER_MS = 1000,
    HANDSHAKE_MS = 5000,
};

void client_set_timer(struct client *client, int64_t delay_ms)
{
    if (!worker_set_timer(client->timer, delay_ms))
        client->session.end = SESSION_DROPPED;
}

/* ---- The socket ---- */

static void report_handshake(const struct client *client, const char *cause)
{
    struct worker *worker = client->worker;
    uint64_t count = tally_add(&worker->tally, METRIC_failed_tls_handshakes, 1);
    if ((count & (count - 1)) == 0)
        log_write(&worker->server->log, LOG_LEVEL_WARNING, "a client's handshake failed: %s",
                  cause);
}

/* Reads into the worker's buffer. */
static struct text receive(struct client *client)
{
    struct worker *worker = client->worker;
    ssize_t size = channel_read(&client->channel, worker->input, READ_SIZE);
    if (size == CHANNEL_END)
        client->peer_ended = true;
    else if (size == CHANNEL_FAILED)
        client->session.end = SESSION_DROPPED;
    if (size == CHANNEL_FAILED && client->channel.tls_error &&
        channel_is_handshaking(&client->channel)) {
        struct error cause;
        channel_explain(&client->channel, &cause);
        report_handshake(client, cause.message);
    }
    tally_add(&worker->tally, METRIC_total_net_input_bytes, MAX(size, 0));
    return (struct text){worker->input, (size_t)MAX(size, 0)};
}

static void keep(struct client *client, struct text input)
{
    buffer_append(&client->backlog.bytes, input);
    if (client->backlog.bytes.failed)
        client->session.end = SESSION_DROPPED;
}

/* ---- What comes next ---- */

static bool input_has_ended(const struct client *client)
{
    return client->peer_ended || client->session.end != SESSION_OPEN || client->worker->stopping;
}

static size_t backlog_limit(const struct client *client)
{
    return client->session.authenticated ? MAX_BACKLOG_SIZE : READ_SIZE;
}

static bool is_stuck(const struct client *client)
{
    return client->stalled || traffic_is_blocked(&client->session.traffic);
}

static bool is_hopeless(const struct client *client)
{
    return spool_size(&client->backlog) >= backlog_limit(client) && is_stuck(client);
}

static bool wants_input(const struct client *client)
{
    /* What comes after the end is read and thrown away, lest the client block on writing it. */
    if (input_has_ended(client))
        return !client->peer_ended;
    if (client->needs_input && spool_size(&client->unsent) == 0)
        return true;
    return spool_size(&client->backlog) < (is_stuck(client) ? backlog_limit(client) : READ_SIZE);
}

static bool watch(struct client *client, struct event *event, short kind, short wanted)
{
    if ((client->watched & kind) == (wanted & kind))
        return true;
    client->watched ^= kind;
    return (wanted & kind ? event_add(event, NULL) : event_del(event)) == 0;
}

/*
 * To close a socket that has unread input resets it, which can lose the last replies. Returns
 * whether the client is given time to close first. When the node stops, a quiet client gets none.
 */
static bool linger(struct client *client)
{
    if (client->peer_ended)
        return false;
    if (client->lingering)
        return true;
    if (client->worker->stopping && receive(client).size == 0)
        return false;
    client->lingering = true;
    spool_free(&client->backlog);
    client_set_timer(client, LINGER_MS);
    return channel_end_writing(&client->channel);
}

/* Closes the client, or waits for the right events. */
static void settle(struct client *client)
{
    budget_charge(client);
    bool writing = spool_size(&client->unsent) > 0;
    if (input_has_ended(client))
        traffic_end(&client->session.traffic);
    if (is_hopeless(client) && !evtimer_pending(client->timer, NULL))
        client_set_timer(client, GIVE_UP_MS);
    bool finished = client->needs_input && input_has_ended(client) && !writing &&
                    !replies_last(&client->session.replies);
    if ((finished && !linger(client)) || client->session.end == SESSION_DROPPED) {
        client_close(client);
        return;
    }
    short wanted = channel_events(&client->channel, wants_input(client), writing);
    if (!watch(client, client->readable, EV_READ, wanted) ||
        !watch(client, client->writable, EV_WRITE, wanted))
        client_close(client);
    else if (channel_has_buffered(&client->channel) && wants_input(client))
        event_active(client->readable, EV_READ, 0);
}

/* ---- Turns ---- */

static void run(struct client *client, struct text *input)
{
    for (int writes = 0; writes < WRITES_IN_A_TURN; writes++) {
        if (spool_size(&client->unsent) > 0 || client->session.end == SESSION_DROPPED)
            return;
        worker_read_clock(client->worker);
        sending_begin(client);
        enum session_need need = client->protocol == PROTOCOL_REDIS ? session_run(client, input)
                                                                    : http_run(client, input);
        client->needs_input = need == SESSION_NEEDS_INPUT;
        sending_end(client);
        if (need != SESSION_NEEDS_WRITE)
            return;
    }
    worker_schedule(client->worker, client);
}

/* `fresh` has just been read. It is copied only if it cannot all be run now. */
static void take_turn(struct client *client, struct text fresh)
{
    client->needs_input &= fresh.size == 0;
    if (spool_size(&client->backlog) == 0) {
        run(client, &fresh);
        keep(client, fresh);
    } else {
        keep(client, fresh);
        struct text input = spool_text(&client->backlog);
        run(client, &input);
        size_t used = spool_size(&client->backlog) - input.size;
        spool_take(&client->backlog, used);
        /* One that gets on is not given up. */
        if (used > 0 && spool_size(&client->unsent) == 0 && client->hold == HOLD_NONE)
            evtimer_del(client->timer);
    }
    settle(client);
}

void client_serve(struct client *client)
{
    take_turn(client, TEXT(""));
}

static void on_socket(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    struct client *client = context;
    if (events & channel_events(&client->channel, false, spool_size(&client->unsent) > 0))
        sending_resume(client);
    bool readable = events & channel_events(&client->channel, wants_input(client), false);
    struct text fresh = readable ? receive(client) : TEXT("");
    take_turn(client, input_has_ended(client) ? TEXT("") : fresh);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct client *client = context;
    struct worker *worker = client->worker;
    if (channel_is_handshaking(&client->channel) && !client->lingering) {
        report_handshake(client, "it took too long");
        client_close(client);
        return;
    }
    if (client->hold == HOLD_ON) {
        client->hold = HOLD_OVER;
        client_serve(client);
        return;
    }
    bool hopeless = is_hopeless(client);
    if (!hopeless && !client->lingering && spool_size(&client->unsent) == 0)
        return; /* what it was set for is over */
    if (hopeless &&
        tally_add(&worker->tally, METRIC_client_query_buffer_limit_disconnections, 1) == 1)
        log_write(&worker->server->log, LOG_LEVEL_WARNING,
                  "closed a client that sent %zu KB of requests while it read no reply",
                  backlog_limit(client) >> 10);
    if (hopeless || client->lingering) {
        client_close(client);
        return;
    }
    client->stalled = true;
    client_set_timer(client, GIVE_UP_MS);
    settle(client);
}

/* ---- Beginning and end ---- */

struct client *client_create(struct worker *worker, enum protocol protocol, int fd, uint64_t id)
{
    struct client *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    *client = (struct client){.protocol = protocol,
                              .worker = worker,
                              .id = id,
                              .connected_ms = clock_now_ms(),
                              .channel = {.fd = fd}};
    list_init(&client->schedule_link);
    list_init(&client->roster_link);
    return client;
}

void client_refuse(int fd, struct text reply)
{
    struct channel channel = {.fd = fd};
    channel_write(&channel, reply.data, reply.size);
    channel_close(&channel);
}

/* A Unix socket stays plain: its permissions guard it. */
static bool start_tls(struct client *client)
{
    const struct tls *tls = client->worker->view->tls;
    int domain = 0;
    if (!tls || client->protocol == PROTOCOL_PROBES)
        return true;
    getsockopt(client->channel.fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    return domain == AF_UNIX ||
           (tls_accept(tls, &client->channel) && worker_set_timer(client->timer, HANDSHAKE_MS));
}

void client_start(struct client *client)
{
    struct worker *worker = client->worker;
    int fd = client->channel.fd;
    session_init(client);
    client->session.authenticated &= client->protocol == PROTOCOL_REDIS;
    if (client->protocol == PROTOCOL_REDIS)
        roster_add(client);
    tally_add(&worker->tally, METRIC_connected_clients, 1);
    client->readable = event_new(worker->base, fd, EV_READ | EV_PERSIST, on_socket, client);
    client->writable = event_new(worker->base, fd, EV_WRITE | EV_PERSIST, on_socket, client);
    client->timer = evtimer_new(worker->base, on_timer, client);
    if (!client->readable || !client->writable || !client->timer || !start_tls(client))
        client_close(client);
    else if (worker->stopping)
        client_stop(client);
    else
        settle(client);
}

void client_stop(struct client *client)
{
    while (!client->lingering && client->session.end == SESSION_OPEN &&
           spool_size(&client->backlog) < backlog_limit(client)) {
        struct text fresh = receive(client);
        keep(client, fresh);
        client->needs_input = false;
        if (fresh.size < READ_SIZE)
            break;
    }
    client_serve(client);
}

void client_close(struct client *client)
{
    struct event *events[] = {client->readable, client->writable, client->timer};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i])
            event_free(events[i]);
    roster_remove(client);
    budget_release(client);
    session_free(&client->session);
    spool_free(&client->backlog);
    spool_free(&client->unsent);
    buffer_free(&client->held);
    list_remove(&client->link);
    list_remove(&client->schedule_link);
    tally_add(&client->worker->tally, METRIC_connected_clients, -1);
    client->worker->client_count--;
    channel_close(&client->channel);
    free(client);
}
