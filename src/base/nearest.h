/* Finds the valid name that is nearest to a mistyped one. Set `typed`, then offer each name. */
#pragma once

#include <stddef.h>

struct nearest {
    const char *typed;
    const char *name; /* the best so far, or NULL */
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *name);
