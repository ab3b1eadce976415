/* Says what each tier holds for a key and what last invalidated it, and changes nothing. */
#pragma once

#include "core/memory.h"

enum cause {
    CAUSE_NONE,
    CAUSE_DELETE,
    CAUSE_OTHER_NODE,
    CAUSE_FEED,
    CAUSE_AUDIT,
    CAUSE_CLEAR,
    CAUSE_GENERATION,
    CAUSE_GAP,
    CAUSE_RELOAD,
};

/* The latest invalidations of keys. One whose slot another has taken is forgotten. */
struct causes {
    uint64_t slots[16384]; /* the top 20 bits of the folded key's hash, a cause and a moment */
};

void explain_note_key(struct core *core, uint64_t folded_hash, enum cause cause);
void explain_note_cache(struct cache *cache, enum cause cause);

void explain_key(struct cache *cache, const struct name *name, struct request *request);
