/* What an invalidation does on this node, whether it began here or was heard from the log. */
#pragma once

#include "core/memory.h"

void invalidate_key(struct core *core, struct text folded, uint64_t hash, int64_t window_ms);
void invalidate_cache(struct cache *cache, int64_t window_ms);
void invalidate_all(struct core *core);
