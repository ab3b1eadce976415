/* The URL that an HTTP cache's key is fetched from. Pure functions, for any thread. */
#pragma once

#include "core/key.h"

/* Appends the origin's scheme, host and base path, with no slash at the end. */
void http_target_write_base(struct buffer *out, const struct url *url);

/* Appends the key's URL. False if a server could take it for a path outside the cache's. */
bool http_target_write(struct buffer *out, const struct cache_config *cache,
                       const struct key_params *params);

/* Whether the cache's path can be right. The error does not quote it, as it may hold a token. */
bool http_target_check(const struct cache_config *cache, struct error *error);
