/* One query: keys of one cache on their way to its origin, and what came back. */
#pragma once

#include "base/blob.h"
#include "base/list.h"
#include "config/config.h"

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

struct batch {
    struct list link; /* for whoever runs the batch */
    const struct cache_config *cache;
    struct load *loads;
    size_t count; /* with 0, the origin only describes the cache */

    /* Set by the origin. */
    enum batch_status status;
    struct error error; /* unless BATCH_DONE */
    bool described;     /* the two below are set, whatever the status */
    enum param_type types[CONFIG_MAX_PARAMS];
    size_t max_keys; /* how many keys one query of this cache can take */
};
