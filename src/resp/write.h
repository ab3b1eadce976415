/* Writes RESP, as a server's replies or a client's commands. Failure is left in the buffer. */
#pragma once

#include "base/buffer.h"

enum {
    RESP_HEAD_SIZE = 24 /* a type byte, any integer and CRLF */
};

/* Writes a type byte, a number and CRLF into room for RESP_HEAD_SIZE bytes; returns their end. */
static inline char *resp_put_head(char *at, char type, int64_t number)
{
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    *at++ = type;
    if (number < 0)
        *at++ = '-';
    char *end = at + 1;
    for (uint64_t bound = 10; rest >= bound; bound *= 10)
        end++;
    for (char *digit = end; digit > at; rest /= 10)
        *--digit = (char)('0' + rest % 10);
    end[0] = '\r';
    end[1] = '\n';
    return end + 2;
}

static inline void resp_write_head(struct buffer *out, char type, int64_t number)
{
    char *at = buffer_reserve(out, RESP_HEAD_SIZE);
    if (at)
        out->size = (size_t)(resp_put_head(at, type, number) - out->data);
}

static inline void resp_write_array(struct buffer *out, size_t count)
{
    resp_write_head(out, '*', (int64_t)count);
}

static inline void resp_write_bulk(struct buffer *out, struct text text)
{
    char *at = buffer_reserve(out, RESP_HEAD_SIZE + text.size + 2);
    if (!at)
        return;
    at = mempcpy(resp_put_head(at, '$', (int64_t)text.size), text.data, text.size);
    at[0] = '\r';
    at[1] = '\n';
    out->size = (size_t)(at + 2 - out->data);
}

static inline void resp_write_integer(struct buffer *out, int64_t number)
{
    resp_write_head(out, ':', number);
}

static inline void resp_write_string(struct buffer *out, const char *string)
{
    resp_write_bulk(out, text_of(string));
}

/* `word` is the program's own, and holds no line break. */
void resp_write_status(struct buffer *out, const char *word);

/* Control bytes in the message become spaces, so that nothing in it can end the line. */
void resp_write_error(struct buffer *out, struct text message);

/* RESP3's types, or what stands for them in RESP2. */
void resp_write_nil(struct buffer *out, bool resp3);
void resp_write_map(struct buffer *out, bool resp3, size_t pairs);
void resp_write_set(struct buffer *out, bool resp3, size_t count);
void resp_write_verbatim(struct buffer *out, bool resp3, struct text text);
