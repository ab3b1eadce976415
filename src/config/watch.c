/* A cache's `watch`: which changes the feed maps to which of its keys. */
#include "base/hash.h"
#include "config/schema.h"

#include <ctype.h>

enum {
    MAX_WATCHES = 64
};

static const struct cache_config *present_cache(const struct loader *loader)
{
    return &loader->config->caches[loader->config->cache_count - 1];
}

/* ---- The form `key` ---- */

/* Each placeholder takes the column of its own name, until `key` says otherwise. */
static bool name_own_columns(struct loader *loader, struct strings *columns)
{
    const struct cache_config *cache = present_cache(loader);
    columns->count = cache->param_count;
    columns->items = arena_allocate(loader->arena, CONFIG_MAX_PARAMS, sizeof *columns->items);
    for (size_t i = 0; columns->items && i < columns->count; i++)
        columns->items[i] = cache->params[i].name;
    return loader_has(loader, columns->items);
}

static bool read_key(struct loader *loader, const struct option_row *row, const struct node *map,
                     void *field)
{
    const struct cache_config *cache = present_cache(loader);
    struct strings *columns = field;
    if (map->kind != NODE_MAP)
        return option_refuse(loader, row, map,
                             "a map of placeholders to columns: {id: product_id}");
    if (!name_own_columns(loader, columns))
        return false;
    NODE_EACH(entry, map)
    {
        const struct param_config *param = pattern_find_param(loader, cache, entry);
        if (!param || !option_text.read(loader, row, entry, &columns->items[param - cache->params]))
            return false;
    }
    return true;
}

/* ---- The form `keys` ---- */

static bool add_column(struct loader *loader, struct cache_config *lookup, struct text name)
{
    for (size_t i = 0; i < lookup->param_count; i++)
        if (text_equal(name, text_of(lookup->params[i].name)))
            return true;
    if (lookup->param_count == CONFIG_MAX_PARAMS)
        return REFUSE(loader, lookup->line, "keys can name at most %d columns", CONFIG_MAX_PARAMS);
    struct param_config *param = &lookup->params[lookup->param_count++];
    param->name = arena_copy(loader->arena, name);
    return loader_has(loader, param->name);
}

static bool find_columns(struct loader *loader, struct cache_config *lookup)
{
    bool quoted = false;
    for (const char *at = lookup->query; *at; at++) {
        quoted ^= *at == '\'';
        if (quoted || *at != '{')
            continue;
        const char *name = at + 1 + strspn(at + 1, " "), *end = name;
        while (isalnum((unsigned char)*end) || *end == '_' || (unsigned char)*end >= 0x80)
            end++;
        if (end > name && end[strspn(end, " ")] == '}' &&
            !add_column(loader, lookup, (struct text){name, (size_t)(end - name)}))
            return false;
    }
    return true;
}

static bool make_lookup(struct loader *loader, int line, struct watch_config *watch)
{
    const struct cache_config *cache = present_cache(loader);
    struct cache_config *lookup = arena_allocate(loader->arena, 1, sizeof *lookup);
    watch->key.items = arena_allocate(loader->arena, CONFIG_MAX_PARAMS, sizeof *watch->key.items);
    if (!loader_has(loader, lookup) || !loader_has(loader, watch->key.items))
        return false;
    *lookup = (struct cache_config){
        .name = cache->name,
        .line = line,
        .origin = cache->origin,
        .key = cache->key,
        .query = watch->keys,
    };
    if (!find_columns(loader, lookup))
        return false;
    for (; watch->key.count < lookup->param_count; watch->key.count++)
        watch->key.items[watch->key.count] = lookup->params[watch->key.count].name;
    watch->lookup = lookup;
    return true;
}

/* ---- The list ---- */

bool watch_finish_one(struct loader *loader, const struct node *map, void *target)
{
    struct watch_config *watch = target;
    if (!watch->table)
        return REFUSE(loader, map->line, "each item of watch needs the option 'table'");
    if ((watch->key.items != NULL) + (watch->keys != NULL) + watch->clear > 1)
        return REFUSE(loader, map->line, "an item of watch takes one of key, keys and clear");
    if (node_find(map, "columns") && watch->columns.count == 0)
        return REFUSE(loader, node_line(map, "columns"), "columns needs at least one name");
    if (watch->keys)
        return make_lookup(loader, node_line(map, "keys"), watch);
    return watch->clear || watch->key.items || name_own_columns(loader, &watch->key);
}

static bool read_watches(struct loader *loader, const struct option_row *row,
                         const struct node *node, void *field)
{
    struct watches *watches = field;
    size_t count;
    const struct node *item = option_items(node, &count);
    if (count > MAX_WATCHES)
        return REFUSE(loader, node->line, "watch takes at most %d items", MAX_WATCHES);
    watches->is_off = count == 0 || (node->text && option_is_unlimited(row, node->text));
    if (watches->is_off)
        return true;
    watches->items = arena_allocate(loader->arena, count + 1, sizeof *watches->items);
    if (!loader_has(loader, watches->items))
        return false;
    for (; watches->count < count; watches->count++, item = item->next)
        if (!option_section.read(loader, row, item, &watches->items[watches->count]))
            return false;
    return true;
}

/* Listing other tables never stops a cache from following its own. */
static bool add_own_table(struct loader *loader, struct cache_config *cache)
{
    struct watches *watches = &cache->watch;
    bool is_file = cache->origin->kind == ORIGIN_SQLITE;
    if (is_file)
        watches->count = 0; /* any commit clears every cache on the file */
    for (size_t i = 0; cache->table && i < watches->count; i++)
        if (strcmp(watches->items[i].table, cache->table) == 0)
            return true;
    if (!cache->table && !is_file)
        return true;
    if (!watches->items && !loader_has(loader, watches->items = arena_allocate(
                                                   loader->arena, 1, sizeof *watches->items)))
        return false;
    struct watch_config *own = &watches->items[watches->count++];
    *own = (struct watch_config){.table = is_file ? "*" : cache->table, .clear = is_file};
    return is_file || name_own_columns(loader, &own->key);
}

static uint64_t mix(uint64_t hash, struct strings strings)
{
    for (size_t i = 0; i < strings.count; i++)
        hash = hash_text(text_of(strings.items[i] ? strings.items[i] : ""), hash + strings.count);
    return hash + 1;
}

bool watch_finish(struct loader *loader, const struct node *map, struct cache_config *cache)
{
    struct watches *watches = &cache->watch;
    if (!cache->origin->feed.enabled)
        return watches->count == 0 ||
               REFUSE(loader, node_line(map, "watch"),
                      "watch needs 'feed: true' on the origin '%s'", cache->origin->name);
    if (!watches->is_off && !add_own_table(loader, cache))
        return false;

    uint64_t hash = hash_text(text_of(cache->name), cache->fingerprint);
    for (size_t i = 0; i < watches->count; i++) {
        const struct watch_config *watch = &watches->items[i];
        const char *words[] = {watch->table, watch->keys, watch->clear ? "clear" : NULL};
        hash = mix(mix(mix(hash, (struct strings){words, COUNT_OF(words)}), watch->key),
                   watch->columns);
    }
    watches->fingerprint = watches->count ? hash | 1 : 0;
    return true;
}

const struct option_type watch_list_type = {"list", read_watches};
const struct option_type watch_key_type = {"map", read_key};
