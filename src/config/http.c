/* What is particular to an HTTP origin: its URL and its headers. No message quotes either. */
#include "base/hash.h"
#include "config/schema.h"

#include <ctype.h>

enum {
    MAX_HEADERS = 64
};

bool http_finish_url(struct url *url, struct error *error)
{
    if (url->hosts.count != 1 || !url->hosts.items[0].host)
        return FAIL(error, "an HTTP URL needs exactly one host");
    if (url->option_names.count > 0)
        return FAIL(error, "a query string goes in the cache's path, and a token in headers");
    if (url->path) {
        /* A user's name may hold a slash, but it ends before the host does. */
        const char *after_scheme = strstr(url->shown, "://") + 3;
        const char *host = url->password && url->user ? strchr(after_scheme, '@') : after_scheme;
        char *slash = strchr(host, '/');
        *slash = '\0'; /* a path may hold a token, so it is not shown */
        url->path = slash + 1;
    }
    return true;
}

static bool is_header_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    return *name;
}

static bool has_control(const char *value)
{
    for (; *value; value++)
        if (iscntrl((unsigned char)*value) && *value != '\t')
            return true;
    return false;
}

static bool read_header(struct loader *loader, const struct option_row *row,
                        const struct node *entry, const char **header)
{
    if (!is_header_name(entry->name))
        return REFUSE(loader, entry->line, "write each header as NAME: VALUE, with a plain name");
    const char *value = option_word(loader, row, entry);
    if (!value)
        return false;
    if (!*value || has_control(value))
        return REFUSE(loader, entry->line, "the header %s %s", entry->name,
                      *value ? "holds a line break or a control character" : "is empty");
    return loader_has(loader, *header = arena_printf(loader->arena, "%s: %s", entry->name, value));
}

static bool read_headers(struct loader *loader, const struct option_row *row,
                         const struct node *map, void *field)
{
    struct strings *headers = field;
    if (map->kind != NODE_MAP || map->count > MAX_HEADERS)
        return REFUSE(loader, map->line, "headers must be a map of at most %d names to values",
                      MAX_HEADERS);
    headers->items = arena_allocate(loader->arena, map->count + 1, sizeof *headers->items);
    if (!loader_has(loader, headers->items))
        return false;
    NODE_EACH(entry, map)
    if (!read_header(loader, row, entry, &headers->items[headers->count++]))
        return false;
    return true;
}

/* A token counts, as a database's user does: it may be all that tells one tenant from another. */
uint64_t http_hash_headers(struct strings headers)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < headers.count; i++)
        sum += hash_text(text_of(headers.items[i]), 0);
    return sum;
}

const struct option_type http_headers_type = {"map", read_headers};
