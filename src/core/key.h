/* Which cache a key belongs to, and whether it is valid there. Pure functions, for any thread. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"

enum {
    KEY_MAX_SIZE = 4096
};

/* A key's value for each placeholder of its cache's pattern. They point into the key. */
struct key_params {
    struct text values[CONFIG_MAX_PARAMS];
};

/* Finds the cache for a key, at a cost that does not grow with the number of caches. */
struct key_router;

struct key_router *key_router_create(const struct config *config);
void key_router_destroy(struct key_router *router);

bool key_matches_any(struct strings globs, struct text key);

/*
 * The cache whose literal text the key fits, the one with the most first. NULL if there is none, or
 * if `passthrough` exempts the key.
 */
const struct cache_config *key_route(const struct key_router *router, struct text key,
                                     struct key_params *params);

/* The same for aside caches. The two kinds compete, so at most one of these finds a key's. */
const struct cache_config *key_route_aside(const struct key_router *router, struct text key);

bool key_may_begin_with(const struct cache_config *cache, struct text prefix);

/* Whether a key fits a cache's literal text. Each value but the last is as short as it can be. */
bool key_split(const struct cache_config *cache, struct text key, struct key_params *params);

/*
 * `types` has the type of each placeholder, and stands in for the configured ones. An integer lies
 * between INT64_MIN and UINT64_MAX, since a column may be unsigned.
 */
bool key_validate(const struct cache_config *cache, const enum param_type *types,
                  const struct key_params *params, struct error *error);

/*
 * The folded key: one name for all the spellings that a database may take for the same row. It
 * depends on nothing but the pattern and the key, so that all nodes agree on it. Returns `key`
 * itself if that is already folded, else the contents of `scratch`, which is cleared first and
 * which the caller checks for failure. A loader's keys are never folded.
 */
struct text key_fold(const struct cache_config *cache, struct text key,
                     const struct key_params *params, struct buffer *scratch);
