/* What differs between a running configuration and the next. */
#pragma once

#include "config/config.h"

/* Fails, naming the option, if one that only a restart can change has changed. */
bool change_is_allowed(const struct config *running, const struct config *next,
                       struct error *error);

/* Whether all that a node holds for the running cache is still right for the next. */
bool change_keeps_cache(const struct cache_config *running, const struct cache_config *next);

/* Whether the next has the feed of this running origin, just as it is. */
bool change_keeps_feed(const struct config *running, const struct origin_config *origin,
                       const struct config *next);

/* Whether the memory copies of aside caches are all still right. */
bool change_keeps_copies(const struct config *running, const struct config *next);
