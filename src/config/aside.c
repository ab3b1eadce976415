/* A cache's mode, and the options that go with only one of them. */
#include "config/schema.h"

static const char *const aside_only[] = {"wait", "double_delete", NULL};
static const char *const both[] = {
    "key", "mode", "ttl", "jitter", "max_unconfirmed", "deadline", "sensitive", "max_value", NULL};

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

bool aside_check_options(struct loader *loader, const struct node *map, struct cache_config *cache)
{
    bool is_aside = cache->mode == MODE_ASIDE;
    for (const struct option_row *row = schema_cache.rows; row->name; row++) {
        if (!node_find(map, row->name) || is_among(row->name, both) ||
            is_among(row->name, aside_only) == is_aside)
            continue;
        if (is_aside)
            return REFUSE(loader, node_line(map, row->name),
                          "%s cannot go with mode: aside, where the application loads its own "
                          "values",
                          row->name);
        return REFUSE(loader, node_line(map, row->name), "%s needs mode: aside%s", row->name,
                      strcmp(row->name, "wait") == 0 ? ""
                                                     : "; otherwise it is the origin's option");
    }
    if (!is_aside)
        return true;
    if (!node_find(map, "jitter"))
        cache->jitter = 0;
    return loader->config->redis.hosts.count > 0 ||
           REFUSE(loader, node_line(map, "mode"),
                  "cache '%s' has mode: aside, which needs redis to keep its values", cache->name);
}
