/* One query: keys of one cache on their way to its origin, and what came back. */
#pragma once

#include "base/blob.h"
#include "base/list.h"
#include "config/config.h"
#include "core/fence.h"

enum {
    BATCH_MAX_KEYS = 256
};

enum load_status {
    LOAD_ABSENT,
    LOAD_FOUND,
    LOAD_INVALID, /* the key cannot name a row: it fails the schema's type */
    LOAD_FAILED,  /* this key alone: two rows, or too large a value */
};

struct load {
    struct text key; /* a NUL follows it */
    /* Set by the origin; LOAD_ABSENT, NULL and false until then. */
    enum load_status status;
    struct blob *value; /* the value, or the cause of a failure; the batch owns it */
    bool unfenced;      /* the row's own key folds differently, so its invalidation would miss */
};

enum batch_status {
    BATCH_DONE,     /* each load has its status */
    BATCH_REJECTED, /* the origin works but refused the query; one of the keys may be the cause */
    BATCH_TIMED_OUT,
    BATCH_UNREACHABLE, /* no connection, or it broke */
};

/* One page of the keys that exist, for a batch whose cache is a filter's source. */
struct scan {
    size_t limit;        /* about how many keys a page has */
    struct blob *cursor; /* NULL for the first page; the origin replaces it if the page succeeds */
    void (*visit)(struct scan *scan, struct text key); /* each key once, on the origin's thread */

    /* Set by the origin. */
    bool finished;
    bool is_exact; /* every spelling that finds a row folds as that row's own key does */
};

struct batch {
    struct list link; /* for whoever runs the batch */
    const struct cache_config *cache;
    struct load *loads;
    size_t count;      /* with 0, the origin scans, or else only describes the cache */
    struct scan *scan; /* or NULL */
    bool is_chore;     /* the core's own mark */
    bool may_lag;      /* a replica may answer, if its lag is under `double_delete` */

    /* Set by the origin. */
    enum batch_status status;
    struct error error;     /* unless BATCH_DONE */
    int64_t retry_after_ms; /* with BATCH_UNREACHABLE: the origin has asked for this long a rest */
    bool all_failed;        /* with BATCH_DONE: the breaker takes it for a query that was refused */
    bool from_replica;
    bool described; /* the three below are set, whatever the status */
    enum param_type types[CONFIG_MAX_PARAMS];
    enum fence fence;
    size_t max_keys; /* how many keys one query of this cache can take */
};

/* One key may have spoilt a query for its neighbours, so they try again in smaller ones. */
static inline bool batch_is_split(const struct batch *batch)
{
    return batch->count > 1 && batch->described &&
           (batch->status == BATCH_REJECTED || batch->status == BATCH_TIMED_OUT);
}
