/* Which cache a key belongs to, and how a report shows it. For one thread. */
#pragma once

#include "core/key.h"

#include <jansson.h>

/* A cache of either mode, or NULL. */
const struct cache_config *key_owner(const struct key_router *router, struct text key);

bool key_is_sensitive(const struct key_router *router, struct text key);

/* A string in which every byte that is no part of a printable character reads \xNN. */
json_t *key_show(struct text key);

/* {"key", "cache" if it has one}. A sensitive key is replaced by its cache's pattern. */
json_t *key_describe(const struct key_router *router, struct text key);
