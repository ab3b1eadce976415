#include "origin/http/target.h"

#define UNRESERVED "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"

/* What the configuration says is URL syntax; what a key says never is. */
static const char kept_in_keys[] = UNRESERVED;
static const char kept_in_paths[] = UNRESERVED "%/?:@!$&'()*+,;=[]";

static void append_escaped(struct buffer *out, struct text text, const char *kept)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] && strchr(kept, text.data[i]))
            buffer_append_byte(out, text.data[i]);
        else
            buffer_printf(out, "%%%02X", (unsigned char)text.data[i]);
    }
}

void http_target_write_base(struct buffer *out, const struct url *url)
{
    const struct address *host = &url->hosts.items[0];
    buffer_printf(out, strchr(host->host, ':') ? "%s://[%s]" : "%s://%s", url->scheme, host->host);
    if (host->port)
        buffer_printf(out, ":%u", host->port);
    struct text base = text_of(url->path ? url->path : "");
    while (base.size > 0 && base.data[base.size - 1] == '/')
        base.size--;
    if (base.size > 0)
        buffer_append_byte(out, '/');
    append_escaped(out, base, kept_in_paths);
}

/* The placeholder that `at` begins with, or `param_count`. */
static size_t find_placeholder(const struct cache_config *cache, const char *at)
{
    if (*at++ != '{')
        return cache->param_count;
    at += strspn(at, " ");
    struct text name = {at, strcspn(at, "}")};
    if (!at[name.size])
        return cache->param_count;
    name = text_trim_line(name);
    size_t i = 0;
    while (i < cache->param_count && !text_equal(name, text_of(cache->params[i].name)))
        i++;
    return i;
}

/* Many servers unescape a slash or a backslash before they resolve dots. */
static size_t separator_size(const char *at)
{
    if (strncmp(at, "%2F", 3) == 0 || strncmp(at, "%5C", 3) == 0)
        return 3;
    return *at == '/';
}

static bool has_dot_segment(const char *path)
{
    for (const char *at = path; *at && *at != '?'; at++) {
        const char *segment = at + separator_size(at);
        size_t dots = segment > at ? strspn(segment, ".") : 0;
        const char *end = segment + dots;
        if ((dots == 1 || dots == 2) && (!*end || strchr("?;", *end) || separator_size(end)))
            return true;
    }
    return false;
}

bool http_target_write(struct buffer *out, const struct cache_config *cache,
                       const struct key_params *params)
{
    http_target_write_base(out, &cache->origin->url);
    size_t start = out->size;
    if (!strchr("/?", cache->path[0]))
        buffer_append_byte(out, '/');
    for (const char *at = cache->path; *at; at++) {
        size_t index = find_placeholder(cache, at);
        if (index < cache->param_count) {
            append_escaped(out, params->values[index], kept_in_keys);
            at = strchr(at, '}');
        } else {
            append_escaped(out, (struct text){at, 1}, kept_in_paths);
        }
    }
    return !buffer_string(out) || !has_dot_segment(out->data + start);
}

static bool check_placeholders(const struct cache_config *cache, struct error *error)
{
    bool used[CONFIG_MAX_PARAMS] = {0};
    for (const char *at = cache->path; (at = strpbrk(at, "{}")); at = strchr(at, '}') + 1) {
        size_t index = find_placeholder(cache, at);
        if (index == cache->param_count)
            return FAIL(error, "has braces that are no placeholder of %s", cache->key);
        used[index] = true;
    }
    for (size_t i = 0; i < cache->param_count; i++)
        if (!used[i])
            return FAIL(error, "does not use {%s}", cache->params[i].name);
    return true;
}

bool http_target_check(const struct cache_config *cache, struct error *error)
{
    if (memmem(cache->path, strcspn(cache->path, "?"), "://", 3))
        return FAIL(error, "is a whole URL; the host goes in the origin's url");
    if (strpbrk(cache->path, "#\r\n"))
        return FAIL(error, "holds a # or a line break");
    if (!check_placeholders(cache, error))
        return false;

    struct key_params params;
    for (size_t i = 0; i < cache->param_count; i++)
        params.values[i] = TEXT("x");
    struct buffer url = {0};
    bool stays = http_target_write(&url, cache, &params);
    buffer_free(&url);
    return stays || FAIL(error, "has . or .. as a segment");
}
