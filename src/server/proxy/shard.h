/* What the proxy's files know of the proxy itself: its servers, and the way to each. */
#pragma once

#include "redis/topology.h"
#include "server/proxy/arrears.h"
#include "server/proxy/proxy.h"
#include "server/proxy/signature.h"

enum {
    TICK_MS = 250,
    ANY_SLOT = -1,
    MANY_SLOTS = -2,
};

/* A server that commands have gone to. */
struct shard {
    struct list member;
    struct proxy *proxy;
    struct endpoint endpoint;
    struct list shared, spare, taken; /* of struct link */
    bool primary;
    bool silent; /* it let a link time out, and has not been heard from since */
};

struct proxy {
    struct worker *worker;
    const struct redis_settings *settings;
    struct log log; /* discards: the engine reports on the same servers */
    struct topology *topology;
    struct list shards;
    uint64_t changes; /* of route, besides those that the topology counts */
    struct event *tick, *retry;
    struct arrears arrears;
    struct list waiting; /* of struct traffic */
    struct list delayed; /* of struct trip */

    /* What Redis has said of itself. */
    struct signatures signatures;
    char version[32];
    int64_t database_count;
    struct exchange question;
    bool asking, informed, outdated, counts_databases, may_transact;
    int64_t asked_ms;
    uint64_t digest; /* of the primaries; a new one may have other commands */

    struct buffer request, keys, words; /* scratch for one command */
};

/* Whether the first attempt to reach Redis and learn its commands has ended, well or badly. */
bool proxy_is_settled(const struct proxy *proxy);

/* Postpones the call until then. */
void proxy_await(const struct call *call);

/* Asks how many databases Redis has, which needs a permission that few programs have use for. */
void proxy_count_databases(struct proxy *proxy);

/* Whether the primary for a slot has answered its last probe. */
bool proxy_reaches(struct proxy *proxy, int slot);

static inline bool proxy_is_clustered(const struct proxy *proxy)
{
    return topology_is_clustered(proxy->topology);
}

/* ANY_SLOT outside a cluster. */
int proxy_slot_of(const struct proxy *proxy, struct text key);

/* These give NULL and the cause if commands cannot go there. */
struct shard *shard_at(struct proxy *proxy, const struct endpoint *endpoint, struct error *error);
struct shard *shard_for(struct proxy *proxy, int slot, struct error *error);

/* The lowest slot of each primary, in rising order: the first after `slot`, or ANY_SLOT. */
int shard_next_slot(const struct proxy *proxy, int slot);
