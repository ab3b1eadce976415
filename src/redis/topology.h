/*
 * Knows which server is the primary for each slot, and keeps a peer for each: the URL's one server,
 * the one that the Sentinels name, or a cluster's. For the event loop's thread.
 *
 * Peers are destroyed only from the topology's own event, so a peer that it gives out lasts until
 * the present callback returns, and for as long as it has an exchange outstanding.
 */
#pragma once

#include "redis/peer.h"
#include "resp/reply.h"

struct topology;

/* `changed` is called from the loop whenever a route may have changed. NULL for lack of memory. */
struct topology *topology_create(struct event_base *base, const struct redis_settings *settings,
                                 const struct log *log, void (*changed)(void *context),
                                 void *context);

/* Fails what is outstanding. Accepts NULL. */
void topology_destroy(struct topology *topology);

/* Whether the first attempt to reach every primary has ended, well or badly. */
bool topology_is_settled(const struct topology *topology);

bool topology_is_clustered(const struct topology *topology);

/* A digest of the last known identity of every primary. */
uint64_t topology_digest(const struct topology *topology);

/* The primary after `peer`, or with NULL the first. NULL at the end. */
struct peer *topology_next_primary(const struct topology *topology, const struct peer *peer);

/* The primary for a slot, whatever its state; NULL if none is known. */
struct peer *topology_owner(const struct topology *topology, unsigned slot);

/* A number that rises whenever a slot of a cluster gets another owner. */
uint64_t topology_moves(const struct topology *topology);

struct route {
    enum peer_state state; /* whether to send, to wait or to fail */
    struct peer *peer;     /* NULL if none is known */
};

/* Outside a cluster, any slot will do. */
struct route topology_route(struct topology *topology, unsigned slot, int64_t now_ms);

/* The route to the server that an ASK named. */
struct route topology_visit(struct topology *topology, const struct endpoint *endpoint,
                            int64_t now_ms);

/* What an error reply says about sending its command again. None of these commands has run. */
enum redirection {
    REDIRECTION_NONE,  /* do not */
    REDIRECTION_MOVED, /* by the slot's route */
    REDIRECTION_ASK,   /* to `target`, after ASKING */
    REDIRECTION_LATER,
};

/* Learns what it can from an error that `from` gave. */
enum redirection topology_heed(struct topology *topology, struct peer *from, struct reply error,
                               struct endpoint *target);
