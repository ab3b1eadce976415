/* Finds the names that break the convention business:entity:id, in bounded memory. */
#pragma once

#include "insight/key_names.h"

/* All zeros is a new one. */
struct naming {
    uint64_t bad;
    json_t *examples;
    uint8_t listed[4096]; /* how many examples of a shape there are, by its hash */
    bool failed;
};

/* Keeps up to `most` examples, and only a few that differ in nothing but their numbers. */
void naming_add(struct naming *naming, const struct key_router *router, struct text name,
                size_t most);

/* Gives up the examples: {"bad": how many, "keys": [{"key", "cache", "problem"}]} */
json_t *naming_finish(struct naming *naming);
