/* The option `redis`: one URL, or a list of seeds that becomes one URL with all their hosts. */
#include "config/schema.h"
#include "config/url.h"

#define DIGITS "0123456789"

static bool check_scheme(struct url *url, struct error *error)
{
    static const char *const schemes[][2] = {
        {"redis", "valkey"},
        {"rediss", "valkeys"},
        {"redis+sentinel", "valkey+sentinel"},
        {"rediss+sentinel", "valkeys+sentinel"},
    };
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strcmp(url->scheme, schemes[i][0]) == 0 || strcmp(url->scheme, schemes[i][1]) == 0) {
            url->scheme = schemes[i][0];
            return true;
        }
    return FAIL(error, "the URL must begin redis://, rediss://, redis+sentinel:// or "
                       "rediss+sentinel://");
}

static bool check_path(const struct url *url, struct error *error)
{
    const char *database = url->path ? url->path : "";
    if (strstr(url->scheme, "+sentinel")) {
        if (!*database || *database == '/')
            return FAIL(error,
                        "a Sentinel URL ends with the master's name: h1:26379,h2:26379/NAME");
        database += strcspn(database, "/");
        database += *database == '/';
    }
    size_t size = strspn(database, DIGITS);
    return (!database[size] && size < 10) || FAIL(error, "the database must be a number, as in /0");
}

/* HOST:PORT alone is taken for redis://HOST:PORT, and a lone user for a password. */
static bool parse_seed(struct arena *arena, const char *text, struct url *url, struct error *error)
{
    if (!strpbrk(text, "/@") && !(text = arena_printf(arena, "redis://%s", text)))
        return FAIL(error, "out of memory");
    if (!url_parse(arena, text, url, error) || !check_scheme(url, error) || !check_path(url, error))
        return false;
    if (url->user && !url->password && !strstr(text, ":@")) {
        url->password = url->user;
        url->user = NULL;
    }
    return url->hosts.count > 0 || FAIL(error, "the URL names no host");
}

/* A later seed may leave out what the first has said. */
static bool agrees(const char *first, const char *later)
{
    return !later || (first && strcmp(first, later) == 0);
}

static bool seeds_agree(const struct url *first, const struct url *later)
{
    size_t count = later->option_names.count;
    if (count > 0 && count != first->option_names.count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!agrees(first->option_names.items[i], later->option_names.items[i]) ||
            !agrees(first->option_values.items[i], later->option_values.items[i]))
            return false;
    return agrees(first->scheme, later->scheme) && agrees(first->user, later->user) &&
           agrees(first->password, later->password) && agrees(first->path, later->path);
}

static bool read_seeds(struct loader *loader, const struct option_row *row, const struct node *node,
                       void *field)
{
    enum {
        MAX_SEEDS = 256
    };
    struct url *first = field;
    struct address hosts[MAX_SEEDS];
    size_t count, host_count = 0;
    const struct node *item = option_items(node, &count);
    for (size_t i = 0; i < count; i++, item = item->next) {
        const char *text = option_url_text(loader, row, item);
        if (!text || (item == node && option_is_unlimited(row, text)))
            return text;
        struct url seed;
        if (!parse_seed(loader->arena, text, &seed, loader->error))
            return option_blame(loader, row, item);
        if (i == 0)
            *first = seed;
        if (!seeds_agree(first, &seed))
            return REFUSE(loader, item->line, "redis: seeds may differ only in host and port");
        if (seed.hosts.count > MAX_SEEDS - host_count)
            return REFUSE(loader, item->line, "redis: there can be at most %d seeds", MAX_SEEDS);
        memcpy(hosts + host_count, seed.hosts.items, seed.hosts.count * sizeof *hosts);
        host_count += seed.hosts.count;
    }
    if (host_count == 0)
        return REFUSE(loader, node->line, "redis is an empty list");
    first->hosts =
        (struct addresses){arena_allocate(loader->arena, host_count, sizeof *hosts), host_count};
    return loader_has(loader, first->hosts.items) &&
           memcpy(first->hosts.items, hosts, host_count * sizeof *hosts);
}

const struct option_type seeds_type = {"URLs", read_seeds};
