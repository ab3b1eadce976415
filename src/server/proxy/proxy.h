/*
 * Pass-through: what is not about a cache's key goes to Redis. Each worker has a proxy of its own,
 * on its own event loop, and nothing here is shared between threads. docs/proxy.md is the manual.
 *
 *   dispatch.c    decides what becomes of a command, from its signature.c and its rules.c
 *   relay.c       replies that reach the client untouched
 *   job.c         replies that are made from others; spread.c has those of a cluster's shards
 *   meeting.c     commands that name a cache's key; exec.c has transactions
 *   arrears.c     unlinks of those keys that must wait for Redis
 *   state.c       subscriptions, tracking and whatever else needs a client's own connection
 *   trip.c        commands on their way: order, routing and redirection
 *   link.c        one connection; frames.c reads from it
 */
#pragma once

#include "base/list.h"
#include "redis/settings.h"
#include "server/command.h"
#include "server/spool.h"

struct proxy;

/* Commands overtake each other unless they go the same way, so a change of lane waits. */
struct lane {
    uint64_t version; /* of the routes */
    int64_t database;
    bool resp3, own, subscribes;
};

/* A client's dealings with Redis. */
struct traffic {
    struct lane lane;
    size_t open_commands, open_bytes; /* sent and not yet answered */
    size_t reply_guess; /* rises at once to a large reply, and sinks with small ones */
    size_t delayed_trips;
    uint64_t trip_count;
    uint64_t last_heeded; /* the number of the latest released trip that Redis did not refuse */
    size_t held_bytes;    /* from Redis, and not yet in the client's output */
    struct buffer pushes;
    struct list own_links, paused_links;
    struct list waiting_link;    /* in the proxy's list, until Redis is first known */
    struct buffer asked_keys;    /* Redis's reply to GETKEYS for the postponed command */
    struct spool marks, results; /* for the transaction that is being replayed; see exec.c */
    int watched_slot;
    bool redirects;           /* its tracking, if any, reports to another client */
    _Atomic int64_t redis_id; /* of its own link, or 0; other workers read it */
    _Atomic bool is_target;   /* another's tracking reports to that link, so it is never lent on */
    struct text given;        /* the result that the running command already has */
};

/* The proxy connects in the background. NULL when memory runs out. */
struct proxy *proxy_create(struct worker *worker, const struct redis_settings *settings);
void proxy_destroy(struct proxy *proxy); /* accepts NULL */

/* Clients choose their features by it: Redis's, or else one whose protocol is spoken. Accepts NULL.
 */
const char *proxy_redis_version(const struct proxy *proxy);

/* These two return whether the call was answered, sent on or postponed; else it is Seawall's. */
bool proxy_take(const struct call *call);
bool proxy_take_read(const struct call *call); /* one with COMMAND_READS, which memory has missed */

/* Without Redis: like proxy_take, for a command that is not in Seawall's table. */
bool proxy_take_alone(const struct call *call);

/* FLUSHDB and FLUSHALL without Redis. */
void proxy_clear_caches(const struct call *call);

/* Runs `run` on the call, and throws its reply away. */
void proxy_run_silently(const struct call *call, void (*run)(const struct call *call));

void traffic_init(struct traffic *traffic);
void traffic_free(struct traffic *traffic); /* after the client's replies are cleared */

/* Whether a read may go to memory without the proxy's leave. */
static inline bool traffic_is_plain(const struct traffic *traffic)
{
    return list_is_empty(&traffic->own_links) && traffic->marks.bytes.size == 0;
}

/* The client has taken its output, so more may be read for it. */
void traffic_resume(struct traffic *traffic);

/* Moves the messages that belong to no command. */
void traffic_take_pushes(struct traffic *traffic, struct buffer *out);

/* Whether Redis holds a blocking command of the client's. */
bool traffic_is_blocked(const struct traffic *traffic);

/* The client will send no more. Redis is told if it blocks for this client. */
void traffic_end(struct traffic *traffic);
