/*
 * Growable bytes. All zeros is an empty buffer. Running out of memory sets `failed`, which stays
 * set, so a writer appends freely and checks once at the end.
 */
#pragma once

#include "base/macro.h"
#include "base/text.h"

struct buffer {
    char *data;
    size_t size, capacity;
    bool failed;
};

char *buffer_grow(struct buffer *buffer, size_t extra);

/* Room for `extra` more bytes, or NULL. The caller adds what it wrote to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (extra < buffer->capacity - buffer->size)
        return buffer->data + buffer->size;
    return buffer_grow(buffer, extra);
}

static inline void buffer_append(struct buffer *buffer, struct text text)
{
    char *end = text.size ? buffer_reserve(buffer, text.size) : NULL;
    if (end) {
        memcpy(end, text.data, text.size);
        buffer->size += text.size;
    }
}

static inline void buffer_append_byte(struct buffer *buffer, char byte)
{
    buffer_append(buffer, (struct text){&byte, 1});
}

static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer->data ? buffer->data : "", buffer->size};
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* The contents with a NUL after them, or NULL if the buffer has failed. */
char *buffer_string(struct buffer *buffer);

/* Drops the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);

/* Empties the buffer and forgets a failure, keeping its memory. */
void buffer_clear(struct buffer *buffer);

/* Gives the memory back and leaves an empty buffer. */
void buffer_free(struct buffer *buffer);
