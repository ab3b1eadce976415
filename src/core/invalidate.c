#include "core/invalidate.h"

#include "core/node.h"

void invalidate_key(struct core *core, struct text folded, uint64_t hash, int64_t window_ms)
{
    memory_remove(core, folded, hash);
    flights_overtake_key(core, folded, hash);
    filter_add(core, folded);
    pins_invalidate_key(core, hash);
    audits_invalidate_key(core, hash);
    guard_pardon(core, hash);
    windows_open(&core->windows, hash, time_add(core->now_ms, window_ms), core->now_ms);
}

void invalidate_cache(struct cache *cache, int64_t window_ms)
{
    memory_clear(cache);
    flights_overtake_cache(cache);
    cache->window_end_ms = MAX(cache->window_end_ms, time_add(cache->core->now_ms, window_ms));
    filter_doubt(cache);
    pins_invalidate_cache(cache);
    audits_invalidate_cache(cache);
}

void invalidate_all(struct core *core)
{
    CORE_EACH_CACHE(cache, core)
        invalidate_cache(cache, 0);
}
