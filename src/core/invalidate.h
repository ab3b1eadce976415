/*
 * What an invalidation does on this node, whether it began here or was heard from the log. The
 * cause is for SW.EXPLAIN; CAUSE_NONE leaves it the one before.
 */
#pragma once

#include "core/explain.h"

void invalidate_key(struct core *core, struct text folded, int64_t window_ms, enum cause cause);
void invalidate_cache(struct cache *cache, int64_t window_ms, enum cause cause);
void invalidate_all(struct core *core, enum cause cause);
