/* What each fuzz target defines, and what they share. */
#pragma once

#include "base/macro.h"
#include "base/text.h"

#include <assert.h>
#include <stdlib.h>

/* Returns 0, and aborts on a broken invariant. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline struct text fuzz_input(const uint8_t *data, size_t size)
{
    return (struct text){size ? (const char *)data : "", size};
}

/* Takes `size` bytes from the front, or as many as there are. */
static inline struct text fuzz_take(struct text *rest, size_t size)
{
    struct text taken = {rest->data, MIN(size, rest->size)};
    *rest = (struct text){rest->data + taken.size, rest->size - taken.size};
    return taken;
}

static inline uint8_t fuzz_take_byte(struct text *rest)
{
    return rest->size ? (uint8_t)*fuzz_take(rest, 1).data : 0;
}

/* Takes a string and its NUL, if it has one. The caller frees the copy. */
static inline char *fuzz_take_string(struct text *rest)
{
    char *string = strndup(rest->data, rest->size);
    assert(string);
    fuzz_take(rest, strlen(string) + 1);
    return string;
}

static inline bool fuzz_lies_in(struct text part, struct text whole)
{
    return part.size == 0 ||
           (part.data >= whole.data && part.data + part.size <= whole.data + whole.size);
}
