#include "resp/inline.h"

#include <ctype.h>
#include <stdlib.h>

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Reads what follows a backslash between double quotes. */
static const char *read_escape(const char *at, const char *end, char *byte)
{
    if (end - at > 2 && at[0] == 'x' && isxdigit((unsigned char)at[1]) &&
        isxdigit((unsigned char)at[2])) {
        *byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
        return at + 3;
    }
    static const char letters[] = "nrtba", meanings[] = "\n\r\t\b\a";
    const char *letter = memchr(letters, *at, sizeof letters - 1);
    *byte = *(letter ? &meanings[letter - letters] : at);
    return at + 1;
}

/* Copies from just after an opening quote; returns what follows the closing one, or NULL. */
static const char *read_quoted(const char *at, const char *end, char quote, struct buffer *bytes)
{
    while (at < end) {
        char byte = *at++;
        if (byte == quote)
            return at == end || is_space(*at) ? at : NULL;
        if (byte == '\\' && at < end && quote == '"')
            at = read_escape(at, end, &byte);
        else if (byte == '\\' && at < end && *at == '\'')
            byte = *at++;
        bytes->data[bytes->size++] = byte;
    }
    return NULL;
}

bool resp_split_inline(struct text line, struct buffer *bytes, struct text *words, size_t room,
                       size_t *count)
{
    const char *at = line.data, *end = at + line.size;
    for (*count = 0;; ++*count) {
        while (at < end && is_space(*at))
            at++;
        if (at == end)
            return true;

        size_t start = bytes->size;
        while (at < end && !is_space(*at) && *at != '"' && *at != '\'')
            bytes->data[bytes->size++] = *at++;
        if (at < end && !is_space(*at))
            at = read_quoted(at + 1, end, *at, bytes);
        if (!at)
            return false;
        if (*count < room)
            words[*count] = (struct text){bytes->data + start, bytes->size - start};
    }
}
