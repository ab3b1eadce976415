/* Allocations that are freed together, for one thread. All zeros is an empty arena. */
#pragma once

#include "base/macro.h"
#include "base/text.h"

struct arena {
    struct arena_block *newest;
};

/* These return NULL when memory runs out. arena_allocate gives zeros. */
void *arena_allocate(struct arena *arena, size_t count, size_t size);
char *arena_copy(struct arena *arena, struct text text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* Has arena_free call `release(object)`. Without memory, calls it at once and returns false. */
bool arena_adopt(struct arena *arena, void (*release)(void *object), void *object);

void arena_free(struct arena *arena);
