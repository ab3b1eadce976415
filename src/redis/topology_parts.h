/* What topology.c, sentinel.c and cluster.c share. */
#pragma once

#include "redis/slot.h"
#include "redis/topology.h"

struct cluster {
    struct peer *owners[SLOT_COUNT];
    struct buffer replicas; /* of struct endpoint: whom to ask when no primary answers */
    struct exchange question;
    struct peer *asked; /* while the question is out */
    uint64_t moves;
    unsigned turn;
    int64_t asked_ms;
    bool outdated, refused;
};

struct topology {
    struct peer_group group;
    void (*changed)(void *context);
    void *context;
    struct list servers, sentinels; /* of struct peer */
    bool settled, clustered;
    struct peer *primary; /* outside a cluster */
    int64_t primary_epoch;
    struct cluster cluster;
};

/* The peer for a Redis server, made if need be. NULL when memory runs out. */
struct peer *topology_server(struct topology *topology, const struct endpoint *endpoint);

extern const struct peer_role sentinel_role;

/* These bring the set of peers up to date. They run only in the topology's own event. */
void sentinel_review(struct topology *topology);
void cluster_review(struct topology *topology);

/* Takes a reply to CLUSTER SLOTS. */
void cluster_learn_map(struct topology *topology, const struct peer *from, struct text reply);

/* Takes the text of a MOVED or ASK error. */
bool cluster_redirect(struct topology *topology, const struct peer *from, struct text error,
                      bool moved, struct endpoint *target);
