/* Small tools that the language lacks. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)

/* The struct that holds `pointer` as its `member`. */
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* For the hit path. On a definition that a header declares, it takes effect at link time. */
#define ALWAYS_INLINE __attribute__((always_inline)) inline

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
