/*
 * Compares a sample of served values with the origin. One that differs may only be ahead of its
 * invalidation, so it counts as a mismatch if it still differs after a wait, no invalidation has
 * come, and the node is confirmed past the first look. It is then logged and invalidated.
 *
 * While the rate allows a sample, each gate says so, and the next hit comes to the core.
 */
#pragma once

#include "base/map.h"
#include "core/memory.h"
#include "core/rate.h"

struct audits {
    struct rate rate;
    struct timer timer; /* for when the rate allows the next */
    bool wants_sample;
    struct map by_folded;
    struct list all;
};

bool audits_init(struct audits *audits);
void audits_configure(struct core *core);
void audits_free(struct core *core);

/* A reader has been given this value from memory or Redis. */
void audit_offer(struct cache *cache, const struct name *name, const struct stamp *stamp,
                 struct text value);

void audits_invalidate_key(struct core *core, uint64_t folded_hash);
void audits_invalidate_cache(struct cache *cache);
