#include "base/blob.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct blob *blob_create(size_t size)
{
    struct blob *blob = malloc(sizeof *blob + size + 1);
    if (blob) {
        atomic_init(&blob->owners, 1);
        blob->size = size;
        blob->data[size] = '\0';
    }
    return blob;
}

struct blob *blob_copy(struct text text)
{
    struct blob *blob = blob_create(text.size);
    if (blob && text.size > 0)
        memcpy(blob->data, text.data, text.size);
    return blob;
}

struct blob *blob_printf(const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return blob_copy(text_of(message));
}

struct blob *blob_retain(struct blob *blob)
{
    if (blob)
        atomic_fetch_add_explicit(&blob->owners, 1, memory_order_relaxed);
    return blob;
}

void blob_release(struct blob *blob)
{
    if (blob && atomic_fetch_sub_explicit(&blob->owners, 1, memory_order_acq_rel) == 1)
        free(blob);
}
