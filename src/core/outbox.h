/*
 * This node's invalidations on their way to Redis. Each is a *notice* with two steps: it voids the
 * shared entry (or the generation), and only then tells the other nodes (or the witnesses).
 *
 * - Until the first step is done, this node's later flights for the key stay away from Redis: they
 *   wait, or if the notice has failed, go to the origin. So no old value finds its way back. They
 *   do so again if a primary has changed since that step.
 * - A notice that fails is *undelivered* until both steps are done. Its request is answered once
 *   the durable flag is set. Too many of them, or a start with the flag set, is *doubt*, which
 *   clears every cache in the fleet.
 * - A deposed primary may have taken a notice after its successor began to serve, so delivered
 *   notices are kept for a while, and sent again if a primary changes.
 */
#pragma once

#include "core/flight.h"

struct notice {
    struct list link;
    struct map_link by_name; /* until it is delivered */
    struct list by_age;      /* until it is delivered, or has failed once */
    struct list waiting;     /* its request, until that is answered */
    struct cache *cache;     /* of that request */
    bool is_clear, voided, undelivered, resting;
    uint64_t serial;
    uint64_t topology_changes; /* as they stood when its first step was sent */
    uint64_t clears;           /* the count that its witnesses are to hold */
    int64_t window_ms; /* whole at every attempt, since it replaces whatever window Redis has */
    int64_t delivered_ms;
    struct text name; /* a folded key, a cache's name, or nothing for every cache */
};

struct outbox {
    uint64_t last_serial;
    struct map holding;
    struct list travelling; /* by age */
    struct list ready;      /* for the courier, which also has the next two */
    struct list clears;     /* until a round takes them */
    struct list clearing;   /* in the present round */
    struct list resting;    /* until a round succeeds */
    struct list delivered;  /* oldest first */
    size_t open, undelivered, delivered_count;
    int64_t forgotten_ms; /* when the last notice was delivered that `delivered` could not keep */
    bool doubt;           /* raised, and not yet made a notice */
};

enum outbox_hold {
    HOLD_NONE,
    HOLD_WAIT,
    HOLD_BYPASS
};

bool outbox_init(struct outbox *outbox, bool doubt);
void outbox_free(struct core *core);

/* Takes a request to invalidate a folded key, or with `is_clear` the cache of that name. */
void outbox_add(struct cache *cache, bool is_clear, struct text name, struct request *request);

/* The same for a feed, which needs no answer. Without memory it raises doubt. */
void outbox_post(struct core *core, bool is_clear, struct text name, int64_t window_ms);

/* What the notices up to `serial` mean for a use of Redis for this key. */
enum outbox_hold outbox_hold(const struct cache *cache, struct text folded, uint64_t serial);

/* Adds to the filters the keys that were delivered lately, which the log may not have brought yet.
 */
void outbox_recall_keys(struct core *core);

void outbox_run(struct core *core);
void outbox_round_succeeded(struct core *core, bool primary_changed, int64_t asked_ms);

/* ---- What the courier reports. Each takes the notice out of its list. ---- */

void outbox_voided(struct core *core, struct notice *notice); /* it is ready for its second step */
void outbox_delivered(struct core *core, struct notice *notice);
void outbox_failed(struct core *core, struct notice *notice);
