#include "redis/peer.h"

#include "base/clock.h"
#include "net/alarm.h"
#include "redis/command.h"

#include <errno.h>
#include <stdlib.h>

enum {
    PROBE_INTERVAL_MS = 250,
    PROBE_LIFE_MS = 2000,
    FIRST_RETRY_MS = 20,
    LAST_RETRY_MS = 500,
    STEADY_MS = 2000, /* a connection that lasted this long is replaced at once */
};

static void report(const struct peer *peer, enum log_level level, const char *news,
                   const char *cause)
{
    if (peer->role->name)
        log_write(peer->group->log, level, "%s at %s:%u %s%s", peer->role->name,
                  peer->endpoint.host, peer->endpoint.port, news, cause);
}

static void go_down(struct peer *peer, const char *cause)
{
    if (strcmp(cause, peer->cause.message) != 0)
        report(peer, LOG_LEVEL_WARNING, "is unavailable: ", cause);
    error_set(&peer->cause, "%s", cause);
    peer->state = PEER_DOWN;
    alarm_ring(peer->group->changed);
}

void peer_reject(struct peer *peer, const char *cause)
{
    go_down(peer, cause);
    pipeline_abort(peer->pipeline, cause);
}

static void on_failed(void *context, const char *cause)
{
    struct peer *peer = context;
    go_down(peer, cause);
    pipeline_close(peer->pipeline);
    peer->pipeline = NULL;
    if (peer->established && clock_now_ms() - peer->established_ms >= STEADY_MS)
        peer->retry_ms = 0;
    peer->established = false;
    alarm_set(peer->alarm, peer->retry_ms);
    peer->retry_ms = CLAMP(peer->retry_ms * 2, FIRST_RETRY_MS, LAST_RETRY_MS);
}

static void go_up(struct peer *peer)
{
    if (!peer->established) {
        report(peer, LOG_LEVEL_INFO, *peer->cause.message ? "is back" : "is connected", "");
        peer->established = true;
        peer->established_ms = clock_now_ms();
        peer->cause.message[0] = '\0';
    }
    peer->state = PEER_UP;
    alarm_ring(peer->group->changed);
}

static void send_probe(struct peer *peer)
{
    bool urgent = peer->established && !peer->role->is_sentinel;
    peer->probing = true;
    peer->probe_again = false;
    peer->probe.replies = peer->role->ask(peer, pipeline_output(peer->pipeline));
    peer->probe.patience_ms = urgent ? 0 : peer->greeting.patience_ms;
    pipeline_send(peer->pipeline, &peer->probe);
}

static void on_probe(struct exchange *exchange, struct text replies)
{
    struct peer *peer = CONTAINER_OF(exchange, struct peer, probe);
    struct error error;
    peer->probing = false;
    if (!replies.data)
        return;
    if (!peer->role->learn(peer, replies, &error)) {
        peer_reject(peer, error.message);
    } else if (peer->probe_again) {
        send_probe(peer);
    } else {
        peer->probed_ms = clock_now_ms();
        alarm_set(peer->alarm, PROBE_INTERVAL_MS);
        go_up(peer);
    }
}

static void on_greeting(struct exchange *exchange, struct text replies)
{
    struct peer *peer = CONTAINER_OF(exchange, struct peer, greeting);
    if (!replies.data)
        return;
    /* The last is the reply to CLIENT SETNAME, which a user need not be allowed. */
    for (unsigned i = 1; i < exchange->replies; i++) {
        struct reply reply = reply_next(&replies);
        if (reply.type != '+') {
            peer_reject(peer, REDIS_ERROR_SHOW(reply));
            return;
        }
    }
    if (peer->role->ask)
        send_probe(peer);
    else
        go_up(peer);
}

unsigned peer_write_login(struct buffer *out, struct credentials as, int64_t database)
{
    if (as.user)
        REDIS_WRITE(out, "AUTH", as.user, as.password ? as.password : "");
    else if (as.password)
        REDIS_WRITE(out, "AUTH", as.password);
    if (database != 0)
        redis_write_select(out, database);
    return (unsigned)(as.user || as.password) + (database != 0);
}

static void on_push(void *context, struct text push)
{
    struct peer *peer = context;
    peer->role->hear(peer, push);
}

static void greet(struct peer *peer)
{
    const struct redis_settings *settings = peer->group->settings;
    struct buffer *out = pipeline_output(peer->pipeline);
    unsigned count = peer->role->is_sentinel
                         ? peer_write_login(out, settings->sentinel_credentials, 0)
                         : peer_write_login(out, settings->credentials, settings->database);
    REDIS_WRITE(out, "PING"); /* refused while the server loads its data or runs a long script */
    REDIS_WRITE(out, "CLIENT", "SETNAME", "seawall");
    peer->greeting.replies = 2 + count;
    if (peer->role->hear)
        pipeline_listen(peer->pipeline, on_push);
    pipeline_send(peer->pipeline, &peer->greeting);
}

static void on_alarm(int fd, short events, void *argument)
{
    (void)fd, (void)events;
    struct peer *peer = argument;
    if (peer->pipeline) {
        if (!peer->probing)
            send_probe(peer);
        return;
    }
    const struct peer_group *group = peer->group;
    peer->pipeline = pipeline_open(group->base, group->settings, &peer->endpoint, on_failed, peer);
    if (peer->pipeline)
        greet(peer);
    else
        on_failed(peer, strerror(errno));
}

struct peer *peer_create(const struct peer_group *group, const struct peer_role *role,
                         const struct endpoint *endpoint)
{
    struct peer *peer = malloc(sizeof *peer);
    if (!peer)
        return NULL;
    const struct redis_settings *settings = group->settings;
    *peer = (struct peer){
        .group = group,
        .role = role,
        .endpoint = *endpoint,
        .alarm = evtimer_new(group->base, on_alarm, peer),
        .greeting = {on_greeting,
                     .patience_ms = settings->connect_timeout_ms - settings->timeout_ms},
        .probe = {.answer = on_probe},
    };
    if (!peer->alarm) {
        free(peer);
        return NULL;
    }
    list_init(&peer->link);
    alarm_ring(peer->alarm);
    return peer;
}

void peer_destroy(struct peer *peer)
{
    if (!peer)
        return;
    peer->state = PEER_DOWN;
    pipeline_close(peer->pipeline);
    list_remove(&peer->link);
    event_free(peer->alarm);
    free(peer);
}

void peer_recheck(struct peer *peer)
{
    if (peer->state == PEER_UP)
        peer->state = PEER_PENDING;
    if (peer->probing)
        peer->probe_again = true;
    else if (peer->established)
        send_probe(peer);
}

enum peer_state peer_state_at(struct peer *peer, int64_t now_ms)
{
    if (peer->state == PEER_UP && peer->role->ask && now_ms - peer->probed_ms > PROBE_LIFE_MS)
        peer_recheck(peer);
    return peer->state;
}
