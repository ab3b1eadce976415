#include "server/http/request.h"

#include <ctype.h>

/* Takes what comes before the first `mark`, or everything, from the front of `rest`. */
static struct text take_until(struct text *rest, char mark)
{
    const char *end = memchr(rest->data, mark, rest->size);
    struct text part = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t taken = part.size + (end != NULL);
    *rest = (struct text){rest->data + taken, rest->size - taken};
    return part;
}

/* Fails if the line has not ended yet. */
static bool take_line(struct text *rest, struct text *line)
{
    size_t before = rest->size;
    *line = take_until(rest, '\n');
    bool has_ended = line->size < before;
    line->size -= line->size > 0 && line->data[line->size - 1] == '\r';
    return has_ended;
}

static bool read_first_line(struct text line, struct http_request *request)
{
    request->method = take_until(&line, ' ');
    struct text target = take_until(&line, ' ');
    request->path = take_until(&target, '?');
    request->closes = text_equal(line, TEXT("HTTP/1.0"));
    return request->path.size > 0 && request->path.data[0] == '/' &&
           (request->closes || text_equal(line, TEXT("HTTP/1.1")));
}

static enum http_progress read_header(struct text line, struct http_request *request)
{
    size_t size = line.size;
    struct text name = take_until(&line, ':'), value = text_trim_line(line);
    if (name.size == 0 || name.size == size || name.data[0] <= ' ' ||
        name.data[name.size - 1] <= ' ')
        return HTTP_MALFORMED;
    if (text_is(name, "Transfer-Encoding") ||
        (text_is(name, "Content-Length") && !text_is(value, "0")))
        return HTTP_HAS_BODY;
    if (text_is(name, "Connection"))
        request->closes |= text_is(value, "close");

    const struct {
        const char *name;
        struct text *field;
    } wanted[] = {
        {"Host", &request->host},
        {"Origin", &request->origin},
        {"Sec-Fetch-Site", &request->fetch_site},
        {"Authorization", &request->authorization},
        {"If-None-Match", &request->if_none_match},
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (!text_is(name, wanted[i].name))
            continue;
        if (wanted[i].field->data && wanted[i].field != &request->if_none_match)
            return HTTP_MALFORMED;
        *wanted[i].field = value;
        break;
    }
    return HTTP_WHOLE;
}

enum http_progress http_request_parse(struct text input, struct http_request *request)
{
    struct text head = {input.data, MIN(input.size, HTTP_MAX_HEAD_SIZE)}, rest = head, line;
    *request = (struct http_request){0};
    while (take_line(&rest, &line)) {
        enum http_progress progress = HTTP_WHOLE;
        if (line.size == 0 && request->method.data) {
            request->size = head.size - rest.size;
            return HTTP_WHOLE;
        }
        if (request->method.data)
            progress = read_header(line, request);
        else if (line.size > 0 && !read_first_line(line, request))
            progress = HTTP_MALFORMED;
        if (progress != HTTP_WHOLE)
            return progress;
    }
    return head.size == HTTP_MAX_HEAD_SIZE ? HTTP_TOO_LARGE : HTTP_PARTIAL;
}

static int hex_value(char digit)
{
    return isdigit((unsigned char)digit) ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

bool http_unescape(struct text escaped, char *room, struct text *plain)
{
    char *end = room;
    for (const char *at = escaped.data, *stop = at + escaped.size; at < stop; at++) {
        if (*at != '%') {
            *end++ = *at;
        } else if (stop - at > 2 && isxdigit((unsigned char)at[1]) &&
                   isxdigit((unsigned char)at[2])) {
            *end++ = (char)(hex_value(at[1]) << 4 | hex_value(at[2]));
            at += 2;
        } else {
            return false;
        }
    }
    *plain = (struct text){room, (size_t)(end - room)};
    return true;
}
