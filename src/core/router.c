/*
 * Finds a key's cache. A trie holds the patterns' first literals, and under each of those another
 * holds the last literals, backwards. Only patterns that share both are tried one by one. It is
 * immutable once built, so any thread may route.
 */
#include "core/key.h"

#include <fnmatch.h>
#include <stdlib.h>

/* Nodes are named by index. Node 0 is the root, so as a link 0 means none. */
struct branch {
    uint32_t child, sibling;
    uint32_t entry; /* in a first literal's trie, the root of the other; there, a candidate */
    char byte;
};

/* Candidate 0 is unused. */
struct candidate {
    const struct cache_config *cache;
    size_t rank;
    uint32_t next;
};

struct key_router {
    struct branch *branches;
    uint32_t branch_count;
    struct candidate candidates[];
};

static size_t literal_size(const struct cache_config *cache)
{
    size_t size = 0;
    for (size_t i = 0; i <= cache->param_count; i++)
        size += cache->literals[i].size;
    return size;
}

static uint32_t find_child(const struct key_router *router, uint32_t parent, char byte)
{
    uint32_t child = router->branches[parent].child;
    while (child && router->branches[child].byte != byte)
        child = router->branches[child].sibling;
    return child;
}

static uint32_t add_child(struct key_router *router, uint32_t parent, char byte)
{
    uint32_t child = find_child(router, parent, byte);
    if (!child) {
        child = router->branch_count++;
        router->branches[child].byte = byte;
        router->branches[child].sibling = router->branches[parent].child;
        router->branches[parent].child = child;
    }
    return child;
}

static void add_cache(struct key_router *router, const struct cache_config *cache, uint32_t number)
{
    struct text first = cache->literals[0], last = cache->literals[cache->param_count];
    uint32_t at = 0;
    for (size_t i = 0; i < first.size; i++)
        at = add_child(router, at, first.data[i]);
    if (!router->branches[at].entry)
        router->branches[at].entry = router->branch_count++;
    at = router->branches[at].entry;
    for (size_t i = cache->param_count > 0 ? last.size : 0; i > 0; i--)
        at = add_child(router, at, last.data[i - 1]);

    /* The most literal text wins; then the fewest placeholders; then the first in the file. */
    size_t rank =
        literal_size(cache) * (CONFIG_MAX_PARAMS + 1) + CONFIG_MAX_PARAMS - cache->param_count;
    rank = (rank + 1) * (CONFIG_MAX_CACHES + 1) - number;
    router->candidates[number] = (struct candidate){cache, rank, router->branches[at].entry};
    router->branches[at].entry = number;
}

static const struct cache_config *nth_cache(const struct config *config, size_t n)
{
    return n < config->cache_count ? &config->caches[n] : &config->asides[n - config->cache_count];
}

struct key_router *key_router_create(const struct config *config)
{
    size_t most_branches = 1, count = config->cache_count + config->aside_count;
    for (size_t i = 0; i < count; i++)
        most_branches += literal_size(nth_cache(config, i)) + 1;
    struct key_router *router = calloc(1, sizeof *router + (count + 1) * sizeof(struct candidate));
    if (!router || !(router->branches = calloc(most_branches, sizeof *router->branches))) {
        free(router);
        return NULL;
    }
    router->branch_count = 1;
    for (uint32_t i = 0; i < count; i++)
        add_cache(router, nth_cache(config, i), i + 1);
    return router;
}

void key_router_destroy(struct key_router *router)
{
    if (router)
        free(router->branches);
    free(router);
}

/* Follows the key's end through the trie at `at`, and returns the best candidate so far. */
static const struct candidate *improve(const struct key_router *router, uint32_t at,
                                       struct text key, const struct candidate *best)
{
    for (size_t size = key.size; at; at = size ? find_child(router, at, key.data[--size]) : 0)
        for (uint32_t i = router->branches[at].entry; i; i = router->candidates[i].next) {
            const struct candidate *candidate = &router->candidates[i];
            struct key_params params;
            if (candidate->rank > best->rank && key_split(candidate->cache, key, &params))
                best = candidate;
        }
    return best;
}

bool key_matches_any(struct strings globs, struct text key)
{
    if (globs.count == 0)
        return false;
    char string[KEY_MAX_SIZE + 1];
    *(char *)mempcpy(string, key.data, MIN(key.size, KEY_MAX_SIZE)) = '\0';
    for (size_t i = 0; i < globs.count; i++)
        if (fnmatch(globs.items[i], string, 0) == 0)
            return true;
    return false;
}

static const struct cache_config *route(const struct key_router *router, struct text key,
                                        enum cache_mode mode, struct key_params *params)
{
    const struct candidate *best =
        improve(router, router->branches[0].entry, key, router->candidates);
    uint32_t at = 0;
    for (size_t i = 0; i < key.size && (at = find_child(router, at, key.data[i])); i++)
        best = improve(router, router->branches[at].entry, key, best);
    bool fits = best->cache && best->cache->mode == mode && key_split(best->cache, key, params);
    return fits && !key_matches_any(best->cache->passthrough, key) ? best->cache : NULL;
}

const struct cache_config *key_route(const struct key_router *router, struct text key,
                                     struct key_params *params)
{
    return route(router, key, MODE_READ_THROUGH, params);
}

const struct cache_config *key_route_aside(const struct key_router *router, struct text key)
{
    struct key_params params;
    return route(router, key, MODE_ASIDE, &params);
}
