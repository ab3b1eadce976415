/*
 * A server that this node stays connected to, and its breaker; for the event loop's thread.
 *
 * A peer is up only once it has answered a greeting and a *probe*, which its role defines and which
 * is repeated several times a second. When the connection fails, the peer is down, so that callers
 * fail at once, and it reconnects in the background.
 */
#pragma once

#include "base/log.h"
#include "redis/pipeline.h"

struct peer;

struct peer_role {
    const char *name; /* for the log; NULL keeps quiet */
    bool is_sentinel;
    /* Writes the probe and returns how many commands it has. NULL for no probe. */
    unsigned (*ask)(const struct peer *peer, struct buffer *out);
    /* Takes the probe's replies. Failing takes the peer down. */
    bool (*learn)(struct peer *peer, struct text replies, struct error *error);
    /* Takes a push, if the probe asks for them. */
    void (*hear)(struct peer *peer, struct text push);
};

/* What the peers of one owner share. */
struct peer_group {
    struct event_base *base;
    const struct redis_settings *settings;
    const struct log *log;
    struct event *changed; /* rung when a peer goes down, and after each probe */
};

enum peer_state {
    PEER_PENDING, /* worth waiting for: its first attempt, or a check, is under way */
    PEER_UP,
    PEER_DOWN,
};

struct peer {
    const struct peer_group *group;
    const struct peer_role *role;
    struct endpoint endpoint;
    enum peer_state state;
    struct pipeline *pipeline; /* for anyone to use while the peer is up */
    bool established;          /* this connection has passed a probe */
    struct error cause;        /* why it is down */

    /* What the last probe found: of a Redis server, then of a Sentinel. */
    uint64_t identity;
    bool clustered, is_primary;
    struct endpoint advised;
    int64_t advised_epoch;

    /* The owner's. */
    struct list link;
    unsigned slot_count;
    int64_t wanted_until_ms;

    /* Private. */
    struct event *alarm;
    struct exchange greeting, probe;
    bool probing, probe_again;
    int64_t probed_ms, established_ms, retry_ms;
};

/* NULL when memory runs out. */
struct peer *peer_create(const struct peer_group *group, const struct peer_role *role,
                         const struct endpoint *endpoint);

/* Fails what is outstanding. Not from within one of its exchanges. Accepts NULL. */
void peer_destroy(struct peer *peer);

/* Unless it is down, makes the peer pending until a probe sent from now on has been answered. */
void peer_recheck(struct peer *peer);

/* Its state, after starting a check if what is known of it has grown old, as in a pause. */
enum peer_state peer_state_at(struct peer *peer, int64_t now_ms);

/* Takes down a peer that has a connection. */
void peer_reject(struct peer *peer, const char *cause);

/* Writes what a new connection must send first, and returns how many commands that is. */
unsigned peer_write_login(struct buffer *out, struct credentials as, int64_t database);
