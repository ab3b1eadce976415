/* Immutable bytes that several owners share, on any threads. A NUL follows the last byte. */
#pragma once

#include "base/macro.h"
#include "base/text.h"

struct blob {
    _Atomic size_t owners;
    size_t size;
    char data[];
};

/* These return NULL when memory runs out. blob_create leaves the bytes for the caller to fill. */
struct blob *blob_create(size_t size);
struct blob *blob_copy(struct text text);
struct blob *blob_printf(const char *format, ...) PRINTF_LIKE(1);

/* These accept NULL. */
struct blob *blob_retain(struct blob *blob);
void blob_release(struct blob *blob);

static inline struct text blob_text(const struct blob *blob)
{
    return blob ? (struct text){blob->data, blob->size} : TEXT("");
}
