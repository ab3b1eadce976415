/* Where a cache's filter gets its keys. */
#include "config/schema.h"

#include "base/hash.h"

static bool is_demanded(const struct filter_config *filter)
{
    return filter->mode == FILTER_ON || filter->mode == FILTER_TRUSTED;
}

static bool refuse_without_keys(struct loader *loader, int line, const struct cache_config *cache)
{
    const struct filter_config *filter = &cache->filter;
    if (filter->origin)
        return REFUSE(loader, line, "the filter's origin goes with its option 'keys'");
    return !is_demanded(filter) ||
           REFUSE(loader, line,
                  "cache '%s' has no table to build a filter from; give the filter 'keys', a query "
                  "that lists them",
                  cache->name);
}

bool filter_finish(struct loader *loader, const struct node *map, struct cache_config *cache)
{
    struct filter_config *filter = &cache->filter;
    int line = node_line(map, "filter");
    if (cache->param_count == 0 && !is_demanded(filter))
        return true;
    if (!filter->keys && (!cache->table || filter->origin))
        return refuse_without_keys(loader, line, cache);
    if (cache->param_count == 0)
        return REFUSE(loader, line, "a filter needs a key pattern with a placeholder");

    struct cache_config *source = arena_allocate(loader->arena, 1, sizeof *source);
    if (!loader_has(loader, source))
        return false;
    *source = *cache;
    source->lists = cache;
    source->line = line;
    if (filter->keys) {
        source->origin = filter->origin ? filter->origin : cache->origin;
        source->table = NULL;
        source->query = filter->keys;
        source->fingerprint = hash_text(text_of(filter->keys), cache->fingerprint);
    }
    filter->source = source;
    enum origin_kind kind = source->origin->kind;
    return kind == ORIGIN_SQLITE || kind == ORIGIN_POSTGRES || kind == ORIGIN_MYSQL ||
           REFUSE(loader, line, "the filter's keys need a database; give it an 'origin'");
}
