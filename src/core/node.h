/* The state behind core.h. Only the core's own files include this. */
#pragma once

#include "base/random.h"
#include "core/audit.h"
#include "core/catalog.h"
#include "core/claim.h"
#include "core/core.h"
#include "core/dispatch.h"
#include "core/explain.h"
#include "core/filter.h"
#include "core/flag.h"
#include "core/flights.h"
#include "core/key.h"
#include "core/kin.h"
#include "core/memory.h"
#include "core/outbox.h"
#include "core/pin.h"
#include "core/roll.h"
#include "core/seat.h"
#include "core/sync.h"
#include "core/window.h"

struct cache {
    struct core *core;
    const struct cache_config *config;
    bool is_retired;
    uint16_t slot; /* of its gate in the memory tier */
    enum param_type types[CONFIG_MAX_PARAMS];
    enum fence fence;    /* of what it loads, as its origin last told */
    int64_t unfenced_ms; /* its keys' kin were not remembered until then */

    struct list flights;
    size_t flight_count;
    struct list requests; /* the open ones, by deadline */
    struct timer deadline_timer;
    struct cache_queue queue;
    struct cache_guard guard;
    struct filter filter;
    struct cache_pins pins;
    size_t audit_count;
    enum cause cleared_by;
    int64_t cleared_ms;
    struct feed_news news;

    int64_t window_end_ms; /* of the last clear */
    uint64_t tag;          /* what its shared entries carry: fingerprint and generation */
    const struct shared_generation *asked; /* its part of the present round, if it has one */
    uint64_t tag_round; /* the tag may be out of date until this round has succeeded */
    uint64_t claim;
    bool is_claim_checked;

    bool last_was_held; /* these two are symptom.c's */
    struct culprits culprits[SYMPTOM_COUNT];
    struct cache_metrics metrics;
};

struct core {
    const struct config *config;
    struct log log;
    struct random random;
    int64_t now_ms, started_ms;
    int64_t now_us; /* only for measuring */
    struct timers timers;
    struct buffer folded; /* the folded key of the request at hand */

    struct catalog *catalog, *retired; /* the second is the one before, until it is freed */
    uint64_t retiring_round;           /* the last that borrows from it */
    struct cache **caches;             /* these two are the catalog's */
    struct origin_queue **origins;
    struct memory memory;
    struct windows windows;
    struct kin kin;
    struct flights flights;
    struct offenders offenders;
    struct pins pins;
    struct audits audits;
    struct causes causes;
    struct list filtered; /* the caches that have, or have begun, a filter */

    bool in_fleet;
    struct list shared_ops; /* for the next core_run */
    struct sync sync;
    struct outbox outbox;
    struct flag flag;
    struct roll roll;
    struct disclaimer disclaimer;
    struct list seats;
    bool leads_changed; /* since the last core_run */

    struct node_metrics metrics;
};

#define CORE_EACH(type, item, array) \
    for (type **item##_at = (array), *item; item##_at && (item = *item##_at); item##_at++)
#define CORE_EACH_CACHE(item, core) CORE_EACH(struct cache, item, (core)->caches)
#define CORE_EACH_ORIGIN(item, core) CORE_EACH(struct origin_queue, item, (core)->origins)

static inline uint64_t core_hash(const struct core *core, struct text key)
{
    return store_hash(core->memory.store, key);
}

static inline void core_measure(const struct core *core, struct histogram *times, int64_t since_us)
{
    histogram_add(times, (uint64_t)(core->now_us - since_us));
}

static inline struct origin_queue *core_origin(const struct core *core,
                                               const struct origin_config *config)
{
    return core->origins[config - core->config->origins];
}

/* Until then, a key may be in a double-delete window that opened while this node did not hear. */
static inline int64_t core_knows_windows_ms(const struct cache *cache)
{
    int64_t deaf_ms = cache->core->sync.follower.deaf_ms;
    return deaf_ms ? deaf_ms + cache->config->origin->double_delete_ms : 0;
}

/* A window that Redis reports is too long if its clock was set back, or was another server's. */
static inline int64_t cache_bound_window_ms(const struct cache *cache, int64_t window_ms)
{
    return MIN(window_ms, cache->config->origin->double_delete_ms);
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

/* Takes a request that is in no list to its cache. */
void core_route(struct core *core, struct request *request);

/* Finds a key's cache, if it has one, and if it is valid there, its name until the next call. */
enum answer_status core_name_key(struct core *core, struct text key, struct cache **cache,
                                 struct name *name, struct error *error);

struct cache *core_cache_named(const struct core *core, struct text name); /* or NULL */
