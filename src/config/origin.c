/* An origin's URL: which kind of origin it names, and which database. */
#include "base/hash.h"
#include "config/address.h"
#include "config/schema.h"
#include "config/url.h"

#include <inttypes.h>
#include <strings.h>

static const struct {
    const char *scheme;
    enum origin_kind kind;
    uint16_t default_port;
} servers[] = {
    {"postgres", ORIGIN_POSTGRES, 5432},
    {"postgresql", ORIGIN_POSTGRES, 5432},
    {"mysql", ORIGIN_MYSQL, 3306},
    {"mariadb", ORIGIN_MYSQL, 3306},
    {"http", ORIGIN_HTTP, 0},
    {"https", ORIGIN_HTTP, 0},
};

/* All that follows the scheme is the file's name, with nothing to unescape. */
static bool parse_sqlite(struct loader *loader, const char *path, struct origin_config *origin)
{
    if (strncmp(path, "//", 2) == 0)
        path += 2;
    while (strncmp(path, "//", 2) == 0)
        path++;
    if (!*path || strstr(path, ":memory:"))
        return FAIL(loader->error, "sqlite: needs the path of a database file");
    origin->kind = ORIGIN_SQLITE;
    origin->url.scheme = "sqlite";
    return ((origin->url.path = path_resolve(loader->arena, path, loader->folder)) &&
            (origin->url.shown = arena_printf(loader->arena, "sqlite:%s", origin->url.path))) ||
           FAIL(loader->error, "out of memory");
}

static bool parse_loader(struct loader *loader, struct origin_config *origin)
{
    origin->kind = ORIGIN_LOADER;
    origin->url = (struct url){.shown = "loader:", .scheme = "loader"};
    return loader->has_loader ||
           FAIL(loader->error, "loader: is only for a program that gives the library a loader");
}

/* A driver's name in the scheme, as in postgresql+psycopg://, is the application's business. */
static bool parse_server(struct loader *loader, const char *text, struct origin_config *origin)
{
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        if (!text_is((struct text){text, strcspn(text, "+:")}, servers[i].scheme))
            continue;
        if (!url_parse(loader->arena, text, &origin->url, loader->error))
            return false;
        origin->kind = servers[i].kind;
        origin->url.scheme = servers[i].scheme;
        return origin->kind != ORIGIN_HTTP || http_finish_url(&origin->url, loader->error);
    }
    return FAIL(loader->error, "it must begin postgres://, postgresql://, mysql://, mariadb://, "
                               "sqlite:, http:// or https://");
}

static bool read_origin_url(struct loader *loader, const struct option_row *row,
                            const struct node *node, void *field)
{
    const char *text = option_url_text(loader, row, node);
    if (!text)
        return false;
    bool parsed;
    if (strncasecmp(text, "sqlite:", 7) == 0)
        parsed = (text = option_word(loader, row, node)) && parse_sqlite(loader, text + 7, field);
    else if (strcasecmp(text, "loader:") == 0 || strcasecmp(text, "loader") == 0)
        parsed = parse_loader(loader, field);
    else
        parsed = parse_server(loader, text, field);
    return parsed || option_blame(loader, row, node);
}

static bool read_feed(struct loader *loader, const struct option_row *row, const struct node *node,
                      void *field)
{
    struct origin_config *origin = field, other = {0};
    const char *text = option_url_text(loader, row, node);
    if (!text)
        return false;
    bool is_url = strchr(text, ':');
    if (is_url && !parse_server(loader, text, &other))
        return option_blame(loader, row, node);
    if (is_url && other.kind != origin->kind)
        return REFUSE(loader, node->line, "feed must name the same kind of database as url");
    origin->feed = (struct feed_config){.enabled = is_url, .url = is_url ? other.url : origin->url};
    if (!is_url && !option_boolean.read(loader, row, node, &origin->feed.enabled))
        return false;
    return !origin->feed.enabled || origin->kind <= ORIGIN_MYSQL ||
           REFUSE(loader, node->line, "only a database has a feed");
}

static bool read_replica(struct loader *loader, const struct option_row *row,
                         const struct node *node, const struct origin_config *origin,
                         struct url *url)
{
    const struct url *primary = &origin->url;
    struct origin_config replica = {0};
    if (!read_origin_url(loader, row, node, &replica))
        return false;
    if (replica.kind != origin->kind)
        return REFUSE(loader, node->line, "replicas must begin %s://, as url does",
                      primary->scheme);
    *url = replica.url;
    if (url->path && primary->path && strcmp(url->path, primary->path) != 0)
        return REFUSE(loader, node->line, "replicas must name the same database as url");
    url->path = url->path ? url->path : primary->path;
    if (!url->user && !url->password) {
        url->user = primary->user;
        url->password = primary->password;
    }
    return true;
}

static bool read_replicas(struct loader *loader, const struct option_row *row,
                          const struct node *node, void *field)
{
    struct origin_config *origin = field;
    struct urls *replicas = &origin->replicas;
    if (origin->kind != ORIGIN_POSTGRES && origin->kind != ORIGIN_MYSQL)
        return REFUSE(loader, node->line, "replicas is only for PostgreSQL and MySQL origins");
    const struct node *item = option_items(node, &replicas->count);
    if (replicas->count > CONFIG_MAX_REPLICAS)
        return REFUSE(loader, node->line, "there can be at most %d replicas", CONFIG_MAX_REPLICAS);
    replicas->items = arena_allocate(loader->arena, replicas->count + 1, sizeof *replicas->items);
    if (!loader_has(loader, replicas->items))
        return false;
    for (size_t i = 0; i < replicas->count; i++, item = item->next)
        if (!read_replica(loader, row, item, origin, &replicas->items[i]))
            return false;
    return true;
}

/* Secrets and tuning. Any other option may choose a database, a schema or a role. */
static bool leaves_rows_alone(const char *option)
{
    static const char *const marks[] = {"pass",    "ssl",       "tls",
                                        "timeout", "keepalive", "application_name"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strcasestr(option, marks[i]))
            return true;
    return false;
}

/* The user counts, because grants, row security and the search path follow it. */
void origin_identify(const struct origin_config *origin, struct buffer *identity)
{
    const struct url *url = &origin->url;
    uint16_t default_port = 0;
    for (size_t i = 0; i < COUNT_OF(servers); i++)
        if (servers[i].kind == origin->kind)
            default_port = servers[i].default_port;

    buffer_printf(identity, "%u%c%s%c%s%c", origin->kind, 0, url->user ? url->user : "", 0,
                  url->path ? url->path : "", 0);
    for (size_t i = 0; i < url->hosts.count; i++) {
        const struct address *host = &url->hosts.items[i];
        buffer_printf(identity, "%s:%u%c", host->path ? host->path : host->host,
                      host->port ? host->port : default_port, 0);
    }
    for (size_t i = 0; i < url->option_names.count; i++)
        if (!leaves_rows_alone(url->option_names.items[i]))
            buffer_printf(identity, "%s=%s%c", url->option_names.items[i],
                          url->option_values.items[i], 0);
    if (origin->kind == ORIGIN_HTTP)
        buffer_printf(identity, "%s,%" PRIu64, url->scheme, http_hash_headers(origin->headers));
}

/* Two origins of one file that name the same database have a feed each. */
static bool identify_feed(struct loader *loader, struct origin_config *origin)
{
    struct buffer identity = {0};
    origin_identify(origin, &identity);
    origin->feed.id = hash_text(buffer_text(&identity), 0) | 1;
    for (const struct origin_config *other = loader->config->origins; other < origin; other++)
        if (other->feed.id == origin->feed.id)
            origin->feed.id = hash_text(text_of(origin->name), origin->feed.id) | 1;
    bool identified = loader_has(loader, buffer_string(&identity));
    buffer_free(&identity);
    return identified;
}

bool origin_finish(struct loader *loader, const struct node *map, void *target)
{
    struct origin_config *origin = target;
    if (node_find(map, "headers") && origin->kind != ORIGIN_HTTP)
        return REFUSE(loader, node_line(map, "headers"), "headers is only for an HTTP origin");
    if (origin->ca_file && strcmp(origin->url.scheme, "https") != 0)
        return REFUSE(loader, node_line(map, "ca_file"), "ca_file is only for an https:// origin");
    if (origin->replicas.count > 0 && origin->double_delete_ms == 0)
        return REFUSE(
            loader, node_line(map, "double_delete"),
            "replicas are used while their lag is under double_delete, so it cannot be 0");
    if (origin->replicas.count > 0)
        origin->feed.window_ms = origin->double_delete_ms;
    if (origin->breaker.slow_ms == 0)
        origin->breaker.slow_ms = origin->timeout_ms - origin->timeout_ms / 10;
    return !origin->feed.enabled || identify_feed(loader, origin);
}

const struct option_type origin_url_type = {"URL", read_origin_url};
const struct option_type origin_feed_type = {"boolean or URL", read_feed};
const struct option_type origin_replicas_type = {"URL or list", read_replicas};
