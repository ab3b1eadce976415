/* A cache's options taken together: its origin, contradictions, and its fingerprint. */
#include "base/hash.h"
#include "base/nearest.h"
#include "config/schema.h"

enum {
    MAX_COLUMNS = 4096
};

static bool read_origin(struct loader *loader, const struct option_row *row,
                        const struct node *node, void *field)
{
    const struct config *config = loader->config;
    struct nearest nearest = {.typed = option_word(loader, row, node)};
    if (!nearest.typed)
        return false;
    for (size_t i = 0; i < config->origin_count; i++) {
        if (strcmp(config->origins[i].name, nearest.typed) == 0) {
            *(const struct origin_config **)field = &config->origins[i];
            return true;
        }
        nearest_offer(&nearest, config->origins[i].name);
    }
    struct error expected = {"a name under origins (there are none)"};
    if (nearest.name)
        error_set(&expected, "a name under origins (the nearest is '%s')", nearest.name);
    return option_refuse(loader, row, node, expected.message);
}

static bool read_refresh(struct loader *loader, const struct option_row *row,
                         const struct node *node, void *field)
{
    struct refresh_config *refresh = field;
    const char *word = option_word(loader, row, node);
    if (!word)
        return false;
    double amount;
    bool is_share = unit_parse(UNIT_SHARE, word, &amount);
    if (!is_share && !unit_parse(UNIT_DURATION, word, &amount) && !option_is_unlimited(row, word))
        return option_refuse(loader, row, node,
                             "a share or a duration with its unit, such as 80% "
                             "or 5m, or off");
    struct option_row ranged = *row;
    ranged.min = is_share ? "1%" : "1ms";
    ranged.max = is_share ? "100%" : "3650d";
    refresh->age_ms = TIME_NEVER;
    return is_share ? option_share.read(loader, &ranged, node, &refresh->share)
                    : option_duration.read(loader, &ranged, node, &refresh->age_ms);
}

static bool check_no_database(struct loader *loader, const struct node *map, const char *origin)
{
    static const char *const for_databases[] = {"table", "query", "columns", "value", "rows"};
    for (size_t i = 0; i < COUNT_OF(for_databases); i++)
        if (node_find(map, for_databases[i]))
            return REFUSE(loader, node_line(map, for_databases[i]),
                          "%s needs a database as the cache's origin, not %s", for_databases[i],
                          origin);
    return true;
}

static bool check_columns(struct loader *loader, const struct node *map,
                          const struct cache_config *cache)
{
    const struct strings *columns = &cache->columns;
    int line = node_line(map, "columns");
    if (cache->query)
        return REFUSE(loader, line, "columns goes with table; a query selects its own");
    if (columns->count == 0 || columns->count > MAX_COLUMNS)
        return REFUSE(loader, line, "columns takes 1 to %d names", MAX_COLUMNS);
    bool has_value = !cache->value;
    for (size_t i = 0; i < columns->count; i++) {
        has_value = has_value || strcmp(columns->items[i], cache->value) == 0;
        for (size_t j = 0; j < i; j++)
            if (strcmp(columns->items[i], columns->items[j]) == 0)
                return REFUSE(loader, line, "columns has a duplicate, '%s'",
                              TEXT_SHOW(text_of(columns->items[i])));
    }
    return has_value || REFUSE(loader, node_line(map, "value"), "value is not among the columns");
}

static bool check_database(struct loader *loader, const struct node *map,
                           const struct cache_config *cache)
{
    if (cache->table && cache->query)
        return REFUSE(loader, MAX(node_line(map, "table"), node_line(map, "query")),
                      "cache '%s' has both table and query; keep one", cache->name);
    if (!cache->table && !cache->query)
        return REFUSE(loader, map->line, "cache '%s' needs a table or a query", cache->name);
    if (cache->value && cache->rows == ROWS_MANY)
        return REFUSE(loader, node_line(map, "value"),
                      "value gives one row's column, so it cannot go with rows: many");
    return !node_find(map, "columns") || check_columns(loader, map, cache);
}

static bool check_source(struct loader *loader, const struct node *map,
                         const struct cache_config *cache)
{
    if (cache->origin->kind == ORIGIN_HTTP)
        return check_no_database(loader, map, "an HTTP service") &&
               (cache->path || REFUSE(loader, map->line, "cache '%s' needs a path", cache->name));
    if (cache->path)
        return REFUSE(loader, node_line(map, "path"), "path needs an HTTP origin");
    if (cache->origin->kind == ORIGIN_LOADER)
        return check_no_database(loader, map, "the program's loader");
    return check_database(loader, map, cache);
}

static bool same_pattern(const struct cache_config *a, const struct cache_config *b)
{
    bool same = a->param_count == b->param_count;
    for (size_t i = 0; same && i <= a->param_count; i++)
        same = text_equal(a->literals[i], b->literals[i]);
    return same;
}

static void add_field(struct buffer *identity, const char *value)
{
    buffer_append(identity, text_of(value ? value : ""));
    buffer_append_byte(identity, '\0');
}

/* Entries in Redis carry this, so a change to what goes in makes a fleet's entries all miss. */
static bool take_fingerprint(struct loader *loader, struct cache_config *cache)
{
    struct buffer identity = {0};
    add_field(&identity, cache->name); /* clears go by name, so a new one would undo them */
    add_field(&identity, cache->key);
    add_field(&identity, cache->table);
    add_field(&identity, cache->path ? cache->path : cache->query);
    add_field(&identity, cache->value);
    for (size_t i = 0; i < cache->param_count; i++)
        buffer_printf(&identity, "%u,", cache->params[i].type);
    buffer_printf(&identity, "%u,%zu,", cache->rows, cache->columns.count);
    for (size_t i = 0; i < cache->columns.count; i++)
        add_field(&identity, cache->columns.items[i]);
    origin_identify(cache->origin, &identity);

    cache->fingerprint = hash_text(buffer_text(&identity), 0);
    bool taken = loader_has(loader, buffer_string(&identity));
    buffer_free(&identity);
    return taken;
}

static bool check_pattern(struct loader *loader, const struct node *map,
                          const struct cache_config *cache, const struct cache_config *others,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (&others[i] != cache && same_pattern(&others[i], cache))
            return REFUSE(loader, node_line(map, "key"),
                          "cache '%s' has the same key pattern as '%s' on line %d", cache->name,
                          others[i].name, others[i].line);
    return true;
}

bool cache_finish(struct loader *loader, const struct node *map, void *target)
{
    struct cache_config *cache = target;
    const struct config *config = loader->config;
    if (!aside_check_options(loader, map, cache) ||
        !check_pattern(loader, map, cache, config->caches, config->cache_count) ||
        !check_pattern(loader, map, cache, config->asides, config->aside_count))
        return false;
    if (cache->mode == MODE_ASIDE)
        return true;
    if (!cache->origin && !loader->has_loader)
        return REFUSE(loader, map->line, "cache '%s' needs the option 'origin'", cache->name);
    if (!cache->origin && !(cache->origin = top_loader_origin(loader)))
        return false;
    if (!check_source(loader, map, cache))
        return false;

    if (cache->refresh.age_ms != TIME_NEVER && cache->refresh.age_ms >= cache->ttl_ms)
        return REFUSE(loader, node_line(map, "refresh"), "refresh must be shorter than ttl");
    if (cache->consistency == CONSISTENCY_STRICT && (cache->stale_if_error_ms || cache->fallback)) {
        const char *name = cache->fallback ? "fallback" : "stale_if_error";
        return REFUSE(loader, node_line(map, name), "%s cannot go with consistency: strict", name);
    }
    cache->absent_ttl_ms = MIN(cache->absent_ttl_ms, cache->ttl_ms);
    return take_fingerprint(loader, cache) && watch_finish(loader, map, cache) &&
           filter_finish(loader, map, cache);
}

const struct option_type cache_origin_type = {"name", read_origin};
const struct option_type cache_refresh_type = {"share or duration", read_refresh};
