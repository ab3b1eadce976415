#include "core/invalidate.h"

#include "core/node.h"

void invalidate_key(struct core *core, struct text folded, int64_t window_ms, enum cause cause)
{
    uint64_t hash = core_hash(core, folded);
    explain_note_key(core, hash, cause);
    memory_remove(core, folded, hash);
    kin_invalidate(core, folded, hash);
    flights_overtake_key(core, folded, hash);
    filter_add(core, folded);
    pins_invalidate_key(core, hash);
    audits_invalidate_key(core, hash);
    guard_pardon(core, hash);
    windows_open(&core->windows, hash, time_add(core->now_ms, window_ms), core->now_ms);
}

void invalidate_cache(struct cache *cache, int64_t window_ms, enum cause cause)
{
    if (cause != CAUSE_NONE)
        explain_note_cache(cache, cause);
    memory_clear(cache);
    flights_overtake_cache(cache);
    cache->window_end_ms = MAX(cache->window_end_ms, time_add(cache->core->now_ms, window_ms));
    filter_doubt(cache);
    pins_invalidate_cache(cache);
    audits_invalidate_cache(cache);
}

void invalidate_all(struct core *core, enum cause cause)
{
    CORE_EACH_CACHE(cache, core)
        invalidate_cache(cache, 0, cause);
}
