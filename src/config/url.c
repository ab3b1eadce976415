/*
 * Passwords are typed into URLs unescaped far more often than not, so this is more lenient than
 * RFC 3986: the credentials run to the last @, and # has no meaning.
 */
#include "config/url.h"

#include "config/address.h"

#include <ctype.h>
#include <stdlib.h>
#include <utf8proc.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static bool is_printable(const char *string)
{
    for (utf8proc_int32_t character; *string;) {
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)string, -1, &character);
        if (size < 0 || character < ' ')
            return false;
        string += size;
    }
    return true;
}

/* Decodes %XX, unless any % in the part cannot be an escape: then it was typed as it is meant. */
static const char *unescape(struct arena *arena, const char *part)
{
    char *decoded = arena_copy(arena, text_of(part)), *end = decoded;
    if (!decoded)
        return NULL;
    for (const char *at = part; *at; at++, end++) {
        *end = *at;
        if (*at != '%')
            continue;
        if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
            return part;
        *end = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
        if (!*end)
            return part;
        at += 2;
    }
    *end = '\0';
    return is_printable(decoded) ? decoded : part;
}

/* Whether `hosts` reads as well-formed hosts, a path and `?name=`, all before `sign`. */
static bool has_option_before(const char *hosts, const char *sign)
{
    const char *end = hosts + strcspn(hosts, "/?"), *query = strchr(hosts, '?');
    if (!query || query > sign || query[1 + strspn(query + 1, LETTERS DIGITS "_-")] != '=')
        return false;
    const char *colon = memrchr(hosts, ':', (size_t)(end - hosts));
    if (!colon || memchr(colon, ']', (size_t)(end - colon)))
        return true;
    size_t port_size = strspn(colon + 1, DIGITS);
    return port_size > 0 && strchr(",/?", colon[1 + port_size]);
}

/* The @ that ends the credentials, or NULL. One in a path or in an option's value does not. */
static char *find_credentials_end(const char *authority)
{
    char *sign = strchr(authority, '@');
    if (!sign || has_option_before(authority, sign))
        return NULL;
    bool has_password = strcspn(authority, ":") < strcspn(authority, "/?");
    if (!has_password)
        return memrchr(authority, '@', strcspn(authority, "/?"));
    for (char *next; (next = strchr(sign + 1, '@')); sign = next)
        if (strcspn(sign, ":/") < strcspn(sign, "?") && has_option_before(sign + 1, next))
            break;
    return sign;
}

static size_t count_parts(const char *string, char separator)
{
    size_t count = 1;
    for (; *string; string++)
        count += *string == separator;
    return count;
}

static bool parse_hosts(struct arena *arena, char *hosts, struct url *url, struct error *error)
{
    url->hosts.items = arena_allocate(arena, count_parts(hosts, ','), sizeof *url->hosts.items);
    if (!url->hosts.items)
        return FAIL(error, "out of memory");
    for (char *host; (host = strsep(&hosts, ","));) {
        struct address *address = &url->hosts.items[url->hosts.count];
        host += strspn(host, " ");
        if (!*host)
            continue;
        if (!address_split(host, address, error))
            return false;
        const char *name = *address->host ? unescape(arena, address->host) : "localhost";
        if (!name)
            return FAIL(error, "out of memory");
        address->host = name[0] == '/' ? NULL : name;
        address->path = name[0] == '/' ? name : NULL;
        url->hosts.count++;
    }
    return true;
}

static bool parse_options(struct arena *arena, char *query, struct url *url, struct error *error)
{
    size_t most = count_parts(query, '&'), count = 0;
    const char **names = arena_allocate(arena, most, sizeof *names);
    const char **values = arena_allocate(arena, most, sizeof *values);
    if (!names || !values)
        return FAIL(error, "out of memory");
    for (char *option; (option = strsep(&query, "&"));) {
        if (!*option)
            continue;
        size_t name_size = strspn(option, LETTERS DIGITS "_-.");
        if (name_size == 0 || option[name_size] != '=')
            return FAIL(error, "what follows ? must be NAME=VALUE pairs, joined by &");
        option[name_size] = '\0';
        names[count] = option;
        if (!(values[count++] = unescape(arena, option + name_size + 1)))
            return FAIL(error, "out of memory");
    }
    url->option_names = (struct strings){names, count};
    url->option_values = (struct strings){values, count};
    return true;
}

/* Sets `*field` unless the part is missing or empty. */
static bool take_part(struct arena *arena, const char *part, const char **field)
{
    return !part || !*part || (*field = unescape(arena, part));
}

bool url_parse(struct arena *arena, const char *text, struct url *url, struct error *error)
{
    *url = (struct url){0};
    size_t scheme_size = strspn(text, LETTERS DIGITS "+.-");
    if (scheme_size == 0 || strncmp(text + scheme_size, "://", 3) != 0)
        return FAIL(error, "expected a URL, which begins SCHEME://");
    char *scheme = arena_copy(arena, text_of(text));
    if (!scheme)
        return FAIL(error, "out of memory");
    for (size_t i = 0; i < scheme_size; i++)
        scheme[i] = (char)(scheme[i] >= 'A' ? scheme[i] | 0x20 : scheme[i]);
    scheme[scheme_size] = '\0';
    url->scheme = scheme;

    char *query = scheme + scheme_size + 3, *password = NULL, *user = NULL;
    char *sign = find_credentials_end(query);
    if (sign) {
        *sign = '\0';
        password = query;
        user = strsep(&password, ":");
        query = sign + 1;
    }
    char *path = strsep(&query, "?");
    /* A user with no password may be a token or, to Redis, the password, so it is not shown. */
    bool shows_user = password && *user;
    url->shown = arena_printf(arena, "%s://%s%s%s", scheme, shows_user ? user : "",
                              shows_user ? "@" : "", path);
    char *hosts = strsep(&path, "/");
    /* It would be shown as part of a name, and may be a password. */
    if (strchr(hosts, '=') ||
        (path && strchr(path, '=') && !text_is_between(text_of(scheme), TEXT("http"), TEXT(""))))
        return FAIL(error, "a URL's options begin with ? and are joined by &");
    if (!url->shown || !take_part(arena, user, &url->user) ||
        !take_part(arena, password, &url->password) || !take_part(arena, path, &url->path))
        return FAIL(error, "out of memory");
    return parse_hosts(arena, hosts, url, error) &&
           (!query || parse_options(arena, query, url, error));
}

void url_write_escaped(struct buffer *out, const char *part, const char *also_plain)
{
    for (const char *at = part ? part : ""; *at; at++) {
        if (strchr(LETTERS DIGITS "-._~", *at) || strchr(also_plain, *at))
            buffer_append_byte(out, *at);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*at);
    }
}

void url_write_strictly(struct buffer *out, const char *text, const struct url *url)
{
    const char *authority = strstr(text, "://") + 3, *sign = find_credentials_end(authority);
    buffer_printf(out, "%s://", url->scheme);
    url_write_escaped(out, url->user, "");
    buffer_append(out, url->password ? TEXT(":") : TEXT(""));
    url_write_escaped(out, url->password, "");
    buffer_append(out, text_of(sign ? sign : authority));
}
