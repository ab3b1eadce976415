#include "config/address.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/un.h>

static bool read_port(const char *text, uint16_t *port, struct error *error)
{
    int64_t number;
    if (!text_to_integer(text_of(text), &number) || number < 1 || number > UINT16_MAX)
        return FAIL(error, "the port must be a number from 1 to 65535");
    *port = (uint16_t)number;
    return true;
}

bool address_split(char *text, struct address *address, struct error *error)
{
    bool bracketed = text[0] == '[';
    char *end = text + strcspn(text, bracketed ? "]" : ":");
    char *colon = bracketed && *end ? end + 1 : end;
    if (bracketed ? !*end || (*colon && *colon != ':') : *colon && strchr(colon + 1, ':'))
        return FAIL(error, "expected HOST:PORT, or for IPv6 [ADDRESS]:PORT");
    *address = (struct address){.host = text + bracketed};
    if (*colon && !read_port(colon + 1, &address->port, error))
        return false;
    *end = '\0';
    if (strpbrk(address->host, " \t\r\n/@,"))
        return FAIL(error, "a host's name cannot hold a space, a slash, a comma or @");
    return true;
}

static bool parse_unix(struct arena *arena, const char *path, const char *folder,
                       struct address *address, struct error *error)
{
    if (strncmp(path, "//", 2) == 0)
        path += 2;
    if (!*path)
        return FAIL(error, "unix: needs the path of a socket");
    *address = (struct address){.path = path_resolve(arena, path, folder)};
    if (!address->path)
        return FAIL(error, "out of memory");
    size_t room = sizeof((struct sockaddr_un){0}).sun_path - 1;
    return strlen(address->path) <= room ||
           FAIL(error, "a socket's absolute path can have at most %zu bytes", room);
}

bool address_parse(struct arena *arena, char *text, const char *folder, struct address *address,
                   struct error *error)
{
    if (strncasecmp(text, "unix:", 5) == 0)
        return parse_unix(arena, text + 5, folder, address, error);
    if (text[strspn(text, "0123456789")] == '\0') {
        *address = (struct address){.host = "127.0.0.1"};
        return read_port(text, &address->port, error);
    }
    if (strchr(text, '/') || !strchr(text, ':'))
        return FAIL(error, "expected HOST:PORT or unix:PATH");
    if (!address_split(text, address, error))
        return false;
    if (!*address->host || strcmp(address->host, "*") == 0)
        address->host = "0.0.0.0";
    return address->port || FAIL(error, "expected HOST:PORT; the port is missing");
}

bool address_is_local(const struct address *address)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (address->path || strcasecmp(address->host, "localhost") == 0)
        return true;
    if (inet_pton(AF_INET, address->host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, address->host, &v6) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&v6) ||
            (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET));
}

bool address_equal(const struct address *a, const struct address *b)
{
    if (a->path || b->path)
        return a->path && b->path && strcmp(a->path, b->path) == 0;
    return a->port == b->port && strcasecmp(a->host, b->host) == 0;
}

const char *path_resolve(struct arena *arena, const char *path, const char *folder)
{
    const char *home = getenv("HOME");
    if (path[0] == '/')
        return arena_copy(arena, text_of(path));
    if (home && strncmp(path, "~/", 2) == 0)
        return arena_printf(arena, "%s%s", home, path + 1);
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    return arena_printf(arena, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
}
