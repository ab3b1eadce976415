#include "base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

char *buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t factor = buffer->capacity < 1024 ? 4 : 2;
    size_t capacity = MAX(buffer->size + extra + 1, MAX(buffer->capacity * factor, 64));
    char *data = extra < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = 64; buffer_reserve(buffer, room);) {
        va_list arguments;
        va_start(arguments, format);
        size_t size = (size_t)vsnprintf(buffer->data + buffer->size, room + 1, format, arguments);
        va_end(arguments);
        if (size <= room) {
            buffer->size += size;
            return;
        }
        room = size;
    }
}

char *buffer_string(struct buffer *buffer)
{
    char *end = buffer_reserve(buffer, 0);
    if (!end || buffer->failed)
        return NULL;
    *end = '\0';
    return buffer->data;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    buffer->size -= size;
    if (size > 0 && buffer->size > 0)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
