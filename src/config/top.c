/* The top level: the named origins and caches, and defaults that depend on the machine. */
#include "base/hash.h"
#include "config/address.h"
#include "config/schema.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_NAME_SIZE = 128,
    MAX_DEFAULT_THREADS = 8,
};

/* Names go into Redis keys, INFO and file names. */
static bool is_name(const char *name, const char *punctuation)
{
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        if (*at < 0x80 && !isalnum(*at) && !strchr(punctuation, *at))
            return false;
    return *name && strlen(name) <= MAX_NAME_SIZE;
}

/* An array for a map's entries, with one to spare for what a loader adds. */
static void *allocate_named(struct loader *loader, const struct option_row *row,
                            const struct node *map, size_t size)
{
    void *items = NULL;
    if (map->kind != NODE_MAP)
        loader_report(loader, map->line, "%s must be a map, with each %s's options under its name",
                      row->name, row->table->noun);
    else if (map->count > CONFIG_MAX_CACHES)
        loader_report(loader, map->line, "there can be at most %d %s", CONFIG_MAX_CACHES,
                      row->name);
    else
        loader_has(loader, items = arena_allocate(loader->arena, map->count + 1, size));
    return items;
}

static bool read_named(struct loader *loader, const struct option_table *table,
                       const struct node *entry, const char **name, void *target)
{
    if (!is_name(entry->name, "_-."))
        return REFUSE(loader, entry->line,
                      "the %s's name must be 1 to %d letters, digits, _, - or .", table->noun,
                      MAX_NAME_SIZE);
    return loader_has(loader, *name = arena_copy(loader->arena, text_of(entry->name))) &&
           option_read_table(loader, table, entry, target);
}

static bool add_origin(struct loader *loader, const struct node *entry)
{
    struct origin_config *origin = &loader->config->origins[loader->config->origin_count++];
    origin->line = entry->line;
    return read_named(loader, &schema_origin, entry, &origin->name, origin);
}

static bool add_cache(struct loader *loader, const struct node *entry)
{
    struct config *config = loader->config;
    struct cache_config *cache = &config->caches[config->cache_count++];
    *cache = (struct cache_config){.line = entry->line};
    if (!read_named(loader, &schema_cache, entry, &cache->name, cache))
        return false;
    if (cache->mode == MODE_ASIDE) {
        cache->aside_index = (uint16_t)config->aside_count;
        config->asides[config->aside_count++] = *cache;
        config->cache_count--;
    }
    return true;
}

static bool read_origins(struct loader *loader, const struct option_row *row,
                         const struct node *map, void *field)
{
    struct config *config = field;
    config->origins = allocate_named(loader, row, map, sizeof *config->origins);
    NODE_EACH(entry, map)
    if (!config->origins || !add_origin(loader, entry))
        return false;
    return config->origins;
}

static bool read_caches(struct loader *loader, const struct option_row *row, const struct node *map,
                        void *field)
{
    struct config *config = field;
    config->caches = allocate_named(loader, row, map, sizeof *config->caches);
    if (!config->caches ||
        !(config->asides = allocate_named(loader, row, map, sizeof *config->asides)))
        return false;
    NODE_EACH(entry, map)
    if (!add_cache(loader, entry))
        return false;
    return true;
}

const struct origin_config *top_loader_origin(struct loader *loader)
{
    struct config *config = loader->config;
    bool name_is_taken = false;
    for (size_t i = 0; i < config->origin_count; i++) {
        if (config->origins[i].kind == ORIGIN_LOADER)
            return &config->origins[i];
        name_is_taken |= strcmp(config->origins[i].name, "loader") == 0;
    }
    if (!config->origins)
        config->origins = arena_allocate(loader->arena, 1, sizeof *config->origins);
    struct node url = {NODE_TEXT, 1, "url", .text = "loader:"};
    struct node entry = {NODE_MAP, 1, name_is_taken ? "program_loader" : "loader", .first = &url};
    if (!loader_has(loader, config->origins) || !add_origin(loader, &entry))
        return NULL;
    return &config->origins[config->origin_count - 1];
}

static bool add_default_cache(struct loader *loader)
{
    struct node key = {NODE_TEXT, 1, "key", .text = "{key}"};
    struct node entry = {NODE_MAP, 1, "default", .first = &key};
    loader->config->caches = arena_allocate(loader->arena, 1, sizeof *loader->config->caches);
    return loader_has(loader, loader->config->caches) && add_cache(loader, &entry);
}

/* The cores that this process may run on, or fewer if its container has a quota. */
static int64_t usable_cores(void)
{
    cpu_set_t set;
    int64_t cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : INT64_MAX;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    long quota, period;
    if (file && fscanf(file, "%ld %ld", &quota, &period) == 2 && quota > 0 && period > 0)
        cores = MIN(cores, (quota + period - 1) / period);
    if (file)
        fclose(file);
    return cores;
}

static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

static const char *state_root(struct arena *arena)
{
    const char *folder;
    if ((folder = absolute_variable("STATE_DIRECTORY")))
        return arena_copy(arena, (struct text){folder, strcspn(folder, ":")});
    if ((folder = absolute_variable("XDG_STATE_HOME")))
        return arena_printf(arena, "%s/seawall", folder);
    if ((folder = absolute_variable("HOME")))
        return arena_printf(arena, "%s/.local/state/seawall", folder);
    return "/var/lib/seawall";
}

/* No two nodes of a machine listen on one address, so it tells their folders apart. */
static const char *default_state_dir(struct loader *loader)
{
    const struct config *config = loader->config;
    const struct address *first = &config->listen.items[0];
    uint64_t place = hash_text(text_of(first->path ? first->path : first->host), 0);
    const char *root = state_root(&loader->scratch);
    return root ? arena_printf(loader->arena, "%s/%s-%u-%08x", root, config->namespace, first->port,
                               (uint32_t)place)
                : NULL;
}

static bool check_exposure(struct loader *loader, const struct node *map, const char *name,
                           const struct addresses *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (!loader->config->password && !address_is_local(&addresses->items[i]))
            return REFUSE(loader, node_line(map, name),
                          "%s reaches beyond loopback, so a password must be set", name);
    return true;
}

static bool check_addresses(struct loader *loader, const struct node *map)
{
    const struct addresses *listen = &loader->config->listen, *http = &loader->config->http;
    for (size_t i = 0; i < listen->count; i++)
        for (size_t j = 0; j < http->count; j++)
            if (address_equal(&listen->items[i], &http->items[j]))
                return REFUSE(loader, node_line(map, node_find(map, "http") ? "http" : "listen"),
                              "listen and http have the same address; set http to another, or off");
    return check_exposure(loader, map, "listen", listen) &&
           check_exposure(loader, map, "http", http);
}

bool top_finish(struct loader *loader, const struct node *map, void *target)
{
    struct config *config = target;
    if (!is_name(config->namespace, "_-.:"))
        return REFUSE(loader, node_line(map, "namespace"),
                      "namespace must be 1 to %d letters, digits, _, -, . or :", MAX_NAME_SIZE);
    if (!config->threads) {
        int64_t cores = usable_cores();
        config->threads = MIN(cores, MAX_DEFAULT_THREADS);
    }
    config->has_own_http = node_find(map, "http") != NULL;
    config->has_own_state_dir = config->state_dir != NULL;
    if (!config->state_dir && !loader_has(loader, config->state_dir = default_state_dir(loader)))
        return false;
    if (loader->has_loader && config->cache_count == 0 && !add_default_cache(loader))
        return false;
    for (size_t i = 0; i < config->cache_count; i++)
        config->caches[i].passthrough = config->passthrough;
    for (size_t i = 0; i < config->aside_count; i++)
        config->asides[i].passthrough = config->passthrough;
    return check_addresses(loader, map);
}

const struct option_type top_origins_type = {"map", read_origins};
const struct option_type top_caches_type = {"map", read_caches};
