/* A read or an invalidation, and its answer. */
#pragma once

#include "base/blob.h"
#include "base/list.h"
#include "base/moment.h"

struct cache_config;

enum answer_status {
    ANSWER_OK, /* a value, or an invalidation done */
    ANSWER_ABSENT,
    ANSWER_NO_CACHE, /* the key, or for REQUEST_CLEAR the name, is no cache's */
    ANSWER_INVALID_KEY,
    ANSWER_OVERLOADED,
    ANSWER_UNAVAILABLE,
    ANSWER_REFUSED, /* by Redis, for an aside cache; the value is its error, code and all */
};

enum answer_source {
    SOURCE_MEMORY,
    SOURCE_REDIS,
    SOURCE_ORIGIN,
    SOURCE_FALLBACK,
    SOURCE_FILTER
};

struct answer {
    enum answer_status status;
    enum answer_source source;
    struct text value; /* the value, or the cause of an error in one line */
    bool is_row;       /* the value is a row as a JSON object */
    bool stale;
    int64_t age_ms;
    int64_t ttl_ms; /* what is left of its life, or TIME_NEVER */
};

enum request_kind {
    REQUEST_READ,
    REQUEST_WARM,    /* a read that waits behind all others, for a value that is not stale */
    REQUEST_EXPLAIN, /* its value is an explanation (explanation.h) */
    REQUEST_INVALIDATE,
    REQUEST_CLEAR /* `key` is a cache's name */
};

/* The caller owns a request and its key, and keeps both alive until `done`. None is cancelled. */
struct request {
    enum request_kind kind;
    struct text key;
    const struct cache_config *asker; /* the cache whose loader makes this read, or NULL */
    /*
     * Called once, on any thread, perhaps before the request's submission returns. It runs under
     * the engine's lock: it hands the request over, and must not block or call the engine.
     */
    void (*done)(struct request *request);

    struct answer answer;
    struct blob *storage; /* holds answer.value, or is NULL; the caller releases it */

    /* The core's until `done`; the caller may then use `link`. */
    struct list link, deadline_link;
    int64_t began_us, deadline_ms;
    struct flight *flight;
};

const char *answer_source_name(enum answer_source source);

/* The word that an error begins with: INVALIDKEY, OVERLOADED or UNAVAILABLE. */
const char *answer_error_name(enum answer_status status);
