/* Allocation for the simulator, which has no use for a run that lacks memory. */
#pragma once

#include "base/blob.h"
#include "base/buffer.h"

#include <stdlib.h>

static inline void *must(void *allocated)
{
    if (!allocated)
        abort();
    return allocated;
}

#define NEW(type) ((type *)must(calloc(1, sizeof(type))))

/* A buffer as an array of `type`. Adding an item may move the others. */
#define VECTOR_EACH(item, vector, type)       \
    for (type *item = (void *)(vector)->data; \
         item && (const char *)item < (vector)->data + (vector)->size; item++)

#define VECTOR_ADD(vector, type) ((type *)vector_add(vector, sizeof(type)))

static inline void *vector_add(struct buffer *vector, size_t size)
{
    void *item = must(buffer_reserve(vector, size));
    vector->size += size;
    return memset(item, 0, size);
}
