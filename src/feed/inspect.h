/* What `seawall check` finds out about the feeds. It blocks, and only reads. */
#pragma once

#include "base/log.h"
#include "config/config.h"

/* As origin_inspect. Each finding ends with the SQL or the setting that mends it. */
void feed_inspect(const struct config *config, bool offline, const struct log *findings);

/* Warns of the origin's caches that its feed does not serve, unless they say `watch: off`. */
void feed_inspect_unwatched(const struct config *config, const struct origin_config *origin,
                            const struct log *findings);
