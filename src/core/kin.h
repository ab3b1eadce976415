/*
 * Under a language's collation, keys that fold differently may still name one row: `mü` is `my` in
 * Swedish and `mue` in a German phone book. Such keys are *kin*: they are the same once every
 * letter is dropped that some language equates with another.
 *
 * Redis knows nothing of kin, so each node remembers when it last heard of an invalidation among
 * them, and takes no value whose load began before that. The table has a fixed size, and kin that
 * share a slot cost each other a load.
 */
#pragma once

#include "core/memory.h"

struct kin_slot {
    uint64_t folded_hash;      /* of the last key that was invalidated */
    int64_t last_ms, other_ms; /* when that was, and when the last other key was */
};

struct kin {
    struct kin_slot *slots, any;
    size_t count;
    bool is_needed; /* by some cache */
};

bool kin_init(struct kin *kin, size_t size_bytes);
void kin_free(struct kin *kin);

/* The same for all kin. */
uint64_t kin_hash(struct text folded);

/* The memory tier's group for a value whose fence is not FENCE_KEY. */
uint64_t kin_group(enum fence fence, struct text folded);

/* Only the keys of caches whose fence is not FENCE_KEY have kin. */
void kin_set_fence(struct cache *cache, enum fence fence);
void kin_configure(struct core *core);

void kin_invalidate(struct core *core, struct text folded, uint64_t folded_hash);

/* Whether another key within the fence was invalidated at or after a moment. */
bool kin_changed_since(const struct core *core, enum fence fence, const struct name *name,
                       int64_t moment_ms);

/* The end of the last double-delete window of the other keys within the fence, or 0. */
int64_t kin_window_end_ms(const struct cache *cache, enum fence fence, const struct name *name);

/* Whether this node would have heard of such an invalidation, for a value that Redis has. */
bool kin_are_known_since(const struct cache *cache, enum fence fence, int64_t moment_ms);
