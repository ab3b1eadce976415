/*
 * A node that lacks a cache passes its keys' DELs to Redis as plain ones, so the cache's shared
 * entries go stale. Redis therefore keeps the *claims* that every node has made since each cache
 * was last cleared, and a node that opens a cache whose claim has lapsed clears it first.
 *
 * A node's rounds (sync.h) make its claims. One with no caches has no rounds, and must leave
 * nothing in Redis, so it only lets every claim lapse.
 */
#pragma once

#include "base/timer.h"
#include "config/config.h"
#include "core/shared.h"

struct cache;

struct disclaimer {
    struct shared_op op;
    struct timer timer;
    bool is_running;
};

void claims_configure(struct core *core);

/* Clears a cache whose new claim has lapsed, and holds its flights until that is done. */
void claim_check(struct cache *cache, const struct shared_generation *report);
