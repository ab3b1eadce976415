/* What `seawall check` finds out about the origins and their caches. It blocks, and only reads. */
#pragma once

#include "base/log.h"
#include "config/config.h"

/* As redis_inspect. With `offline`, looks only at the URLs and the queries' text. */
void origin_inspect(const struct config *config, bool offline, const struct log *findings);
