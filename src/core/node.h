/* The state behind core.h. Only the core's own files include this. */
#pragma once

#include "base/random.h"
#include "core/core.h"
#include "core/dispatch.h"
#include "core/flag.h"
#include "core/flight.h"
#include "core/key.h"
#include "core/memory.h"
#include "core/outbox.h"
#include "core/sync.h"
#include "core/window.h"

struct cache {
    struct core *core;
    const struct cache_config *config;
    uint16_t slot; /* of its gate in the memory tier */
    enum param_type types[CONFIG_MAX_PARAMS];

    struct list flights;
    size_t flight_count;
    struct list requests; /* the open ones, by deadline */
    struct timer deadline_timer;
    struct cache_queue queue;

    int64_t window_end_ms; /* of the last clear */
    uint64_t tag;          /* what its shared entries carry: fingerprint and generation */
    uint64_t tag_round;    /* the tag may be out of date until this round has succeeded */

    struct cache_metrics metrics;
};

struct core {
    const struct config *config;
    struct log log;
    struct random random;
    int64_t now_ms;
    struct timers timers;
    struct buffer folded; /* the folded key of the request at hand */

    struct key_router *router;
    struct cache **caches; /* as in the configuration, then NULL */
    struct origin_queue *origins;
    struct memory memory;
    struct windows windows;
    struct flights flights;

    bool in_fleet;
    struct list shared_ops; /* for the next core_run */
    struct sync sync;
    struct outbox outbox;
    struct flag flag;

    struct node_metrics metrics;
};

#define CORE_EACH_CACHE(item, core)                                                          \
    for (struct cache **item##_at = (core)->caches, *item; item##_at && (item = *item##_at); \
         item##_at++)

static inline uint64_t core_hash(const struct core *core, struct text key)
{
    return store_hash(core->memory.store, key);
}

static inline bool cache_is_strict(const struct cache *cache)
{
    return cache->config->consistency == CONSISTENCY_STRICT;
}

static inline void core_send(struct core *core, struct shared_op *op, enum shared_kind kind,
                             void (*done)(struct core *core, struct shared_op *op))
{
    *op = (struct shared_op){.kind = kind, .status = SHARED_FAILED, .done = done};
    list_append(&core->shared_ops, &op->link);
}
