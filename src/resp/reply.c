#include "resp/reply.h"

#include "base/macro.h"

#define MAX_LENGTH (INT64_C(1) << 40) /* beyond any memory, and far from overflow */

enum {
    MAX_NUMBER_LINE = 23 /* a type byte, any integer and CRLF */
};

/* The functions below set `size` to how many bytes of `input` the element takes. */

static enum reply_progress read_line(struct text input, size_t searched, struct reply *reply,
                                     size_t *size)
{
    const char *end = memchr(input.data + searched, '\n', input.size - searched);
    if (!end) {
        *size = input.size;
        return REPLY_PARTIAL;
    }
    *size = (size_t)(end + 1 - input.data);
    if (end[-1] != '\r')
        return REPLY_INVALID;
    reply->text = (struct text){input.data + 1, *size - 3};
    return REPLY_WHOLE;
}

static inline enum reply_progress read_number(struct text input, int64_t *number, size_t *size)
{
    size_t end = 1;
    for (; end + 1 < input.size && input.data[end] != '\r'; end++)
        if (end == MAX_NUMBER_LINE)
            return REPLY_INVALID;
    if (end + 1 >= input.size)
        return REPLY_PARTIAL;
    if (input.data[end + 1] != '\n' ||
        !text_to_integer((struct text){input.data + 1, end - 1}, number))
        return REPLY_INVALID;
    *size = end + 2;
    return REPLY_WHOLE;
}

static inline enum reply_progress read_string(struct text input, size_t length, struct reply *reply,
                                              size_t *size)
{
    if (input.size - *size < length + 2) {
        *size = 0;
        return REPLY_PARTIAL;
    }
    reply->text = (struct text){input.data + *size, length};
    *size += length + 2;
    return memcmp(input.data + *size - 2, "\r\n", 2) == 0 ? REPLY_WHOLE : REPLY_INVALID;
}

static inline enum reply_progress read_counted(struct text input, struct reply *reply, size_t *size)
{
    int64_t count;
    enum reply_progress progress = read_number(input, &count, size);
    if (progress != REPLY_WHOLE)
        return progress;
    if (count == -1 && (reply->type == '$' || reply->type == '*')) {
        reply->type = '_';
        return REPLY_WHOLE;
    }
    if (count < 0 || count > MAX_LENGTH)
        return REPLY_INVALID;

    switch (reply->type) {
    case '!':
        reply->type = '-';
        /* fall through */
    case '$':
    case '=':
        return read_string(input, (size_t)count, reply, size);
    case '|': /* attributes come with the reply that they describe */
        reply->number = 2 * count + 1;
        return REPLY_WHOLE;
    default:
        reply->number = reply->type == '%' ? 2 * count : count;
        return REPLY_WHOLE;
    }
}

/* Of a partial element, `size` is what need not be searched again. */
static inline enum reply_progress read_element(struct text input, size_t searched,
                                               struct reply *reply, size_t *size)
{
    *size = 0;
    if (input.size == 0)
        return REPLY_PARTIAL;
    *reply = (struct reply){.type = input.data[0], .text = {input.data, 0}};
    switch (reply->type) {
    case '$':
    case '*':
    case '!':
    case '=':
    case '%':
    case '~':
    case '>':
    case '|':
        return read_counted(input, reply, size);
    case ':':
        return read_number(input, &reply->number, size);
    case '+':
    case '-':
    case '_':
    case '#':
    case ',':
    case '(':
        return read_line(input, searched, reply, size);
    default:
        return REPLY_INVALID;
    }
}

struct reply reply_next(struct text *rest)
{
    struct reply reply;
    size_t size;
    if (read_element(*rest, 0, &reply, &size) != REPLY_WHOLE)
        return (struct reply){.text = TEXT("")};
    *rest = (struct text){rest->data + size, rest->size - size};
    return reply;
}

struct text reply_take(struct text *rest)
{
    struct reply_scanner scanner = {.missing = 1};
    size_t size = reply_scan(&scanner, *rest) == REPLY_WHOLE ? scanner.size : 0;
    struct text taken = {rest->data, size};
    *rest = (struct text){rest->data + size, rest->size - size};
    return taken;
}

bool reply_is_error(struct reply reply, const char *code)
{
    size_t size = strlen(code);
    return reply.type == '-' && reply.text.size >= size &&
           memcmp(reply.text.data, code, size) == 0 &&
           (reply.text.size == size || reply.text.data[size] == ' ');
}

enum reply_progress reply_scan(struct reply_scanner *scanner, struct text input)
{
    while (scanner->missing > 0) {
        struct text rest = {input.data + scanner->size, input.size - scanner->size};
        struct reply reply;
        size_t size;
        enum reply_progress progress = read_element(rest, scanner->searched, &reply, &size);
        if (progress != REPLY_WHOLE) {
            scanner->searched = size;
            return progress;
        }
        scanner->searched = 0;
        scanner->size += size;
        scanner->missing += (reply.type == ':' ? 0 : reply.number) - 1;
        if (scanner->missing > 2 * MAX_LENGTH)
            return REPLY_INVALID;
    }
    return REPLY_WHOLE;
}
