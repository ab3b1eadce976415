#include "core/kin.h"

#include "core/invalidate.h"
#include "core/node.h"

#include <stdlib.h>
#include <utf8proc.h>

bool kin_init(struct kin *kin, size_t size_bytes)
{
    kin->count = MAX(size_bytes / sizeof *kin->slots, 1);
    kin->slots = calloc(kin->count, sizeof *kin->slots);
    return kin->slots != NULL;
}

void kin_free(struct kin *kin)
{
    free(kin->slots);
}

/* ---- Who is kin ---- */

/*
 * What a folded character counts as, or 0. Vowels and half vowels stand for each other, h, s and z
 * make digraphs, and ICU can be told to skip punctuation and leading zeros. This holds for the
 * collations that the drivers give FENCE_KIN, by the weights of MariaDB 10.11 and ICU 72.
 */
static int32_t essence_of(int32_t character)
{
    static const struct {
        int32_t first, last;
    } steady[] = {
        {0x03B1, 0x03C9}, /* Greek */
        {0x0430, 0x044F}, /* Cyrillic */
        {0x05D0, 0x05EA}, /* Hebrew */
        {0x1100, 0x11FF}, /* Hangul */
        {0x4E00, 0x9FFF}, /* Han */
    };
    if (character < 0x80)
        return strchr("123456789bcdfgklmnpqrtx", character) ? character : 0;
    for (size_t i = 0; i < COUNT_OF(steady); i++) {
        if (character >= steady[i].first && character <= steady[i].last)
            return character;
    }
    switch (character) {
    case U'þ':
    case U'ŧ':
        return 't';
    case U'ĸ':
        return 'q';
    case U'ŋ':
        return 'n';
    case U'ǥ':
        return 'g';
    default:
        return 0;
    }
}

uint64_t kin_hash(struct text folded)
{
    uint64_t hash = 0;
    int32_t previous = 0;
    for (size_t i = 0; i < folded.size;) {
        int32_t character = 0;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)folded.data + i,
                                                 (utf8proc_ssize_t)(folded.size - i), &character);
        i += (size_t)MAX(size, 1);
        int32_t essence = essence_of(MAX(character, 0));
        /* A doubled letter is one: Hungarian `ggy` is `gygy`, and `ccs` is `cscs`. */
        if (essence && (essence != previous || essence <= '9'))
            hash = random_mix(hash ^ (uint64_t)essence);
        previous = essence ? essence : previous;
    }
    return hash;
}

uint64_t kin_group(enum fence fence, struct text folded)
{
    return memory_group_of(fence == FENCE_KIN ? kin_hash(folded) : UINT64_MAX);
}

/* ---- When they were invalidated ---- */

static void note(struct kin_slot *slot, uint64_t folded_hash, int64_t now_ms)
{
    if (slot->folded_hash != folded_hash)
        slot->other_ms = slot->last_ms;
    slot->folded_hash = folded_hash;
    slot->last_ms = now_ms;
}

void kin_set_fence(struct cache *cache, enum fence fence)
{
    struct core *core = cache->core;
    if (fence == cache->fence)
        return;
    if (cache->fence == FENCE_KEY) {
        cache->unfenced_ms = core->now_ms;
        invalidate_cache(cache, 0, CAUSE_NONE);
    }
    cache->fence = fence;
    kin_configure(core);
}

void kin_configure(struct core *core)
{
    core->kin.is_needed = false;
    CORE_EACH_CACHE(cache, core)
        core->kin.is_needed |= cache->fence != FENCE_KEY;
}

static bool may_have_kin(const struct core *core, struct text folded)
{
    CORE_EACH_CACHE(cache, core) {
        if (cache->fence != FENCE_KEY && key_may_begin_with(cache->config, folded))
            return true;
    }
    return false;
}

void kin_invalidate(struct core *core, struct text folded, uint64_t folded_hash)
{
    if (!core->kin.is_needed || !may_have_kin(core, folded))
        return;
    uint64_t hash = kin_hash(folded);
    note(&core->kin.slots[hash % core->kin.count], folded_hash, core->now_ms);
    note(&core->kin.any, folded_hash, core->now_ms);
    store_remove_group(core->memory.store, memory_group_of(hash));
    store_remove_group(core->memory.store, kin_group(FENCE_ANY, folded));
}

/* 0 for never. The key's own invalidations have fences of their own, which are exact. */
static int64_t changed_ms(const struct kin *kin, enum fence fence, const struct name *name)
{
    if (fence == FENCE_KEY)
        return 0;
    const struct kin_slot *slot =
        fence == FENCE_KIN ? &kin->slots[kin_hash(name->folded) % kin->count] : &kin->any;
    return slot->folded_hash == name->folded_hash ? slot->other_ms : slot->last_ms;
}

bool kin_changed_since(const struct core *core, enum fence fence, const struct name *name,
                       int64_t moment_ms)
{
    int64_t last_ms = changed_ms(&core->kin, fence, name);
    return last_ms && last_ms >= moment_ms;
}

int64_t kin_window_end_ms(const struct cache *cache, enum fence fence, const struct name *name)
{
    int64_t last_ms = changed_ms(&cache->core->kin, fence, name);
    return last_ms ? time_add(last_ms, cache->config->origin->double_delete_ms) : 0;
}

bool kin_are_known_since(const struct cache *cache, enum fence fence, int64_t moment_ms)
{
    const struct sync *sync = &cache->core->sync;
    const struct follower *follower = &sync->follower;
    /* A strict read's round has told where the log ends. */
    bool lags = cache_is_strict(cache) && follower->position.sequence < sync->last.sequence;
    int64_t deaf_ms = MAX(follower->deaf_ms, cache->unfenced_ms);
    return fence == FENCE_KEY ||
           (cache->fence != FENCE_KEY && follower->placed && moment_ms > deaf_ms && !lags);
}
