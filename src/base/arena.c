#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct arena_block {
    struct arena_block *older;
    void (*release)(void *object); /* set if the block stands for an adopted object */
    void *object;
    max_align_t data[];
};

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 2)
        return NULL;
    struct arena_block *block = calloc(1, sizeof *block + total);
    if (!block)
        return NULL;
    block->older = arena->newest;
    arena->newest = block;
    return block->data;
}

char *arena_copy(struct arena *arena, struct text text)
{
    char *copy = arena_allocate(arena, 1, text.size + 1);
    return copy && text.size ? memcpy(copy, text.data, text.size) : copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    char *string;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&string, format, arguments);
    va_end(arguments);
    return size >= 0 && arena_adopt(arena, free, string) ? string : NULL;
}

bool arena_adopt(struct arena *arena, void (*release)(void *object), void *object)
{
    if (!arena_allocate(arena, 0, 0)) {
        release(object);
        return false;
    }
    arena->newest->object = object;
    arena->newest->release = release;
    return true;
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        if (block->release)
            block->release(block->object);
        free(block);
    }
}
