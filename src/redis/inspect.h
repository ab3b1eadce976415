/* What `seawall check` finds out about Redis. It blocks, and it writes nothing there. */
#pragma once

#include "base/log.h"
#include "config/config.h"

/*
 * Reports each finding as a line: an error for what will not work, a warning for what may go wrong,
 * and information for what is well. With `offline`, looks only at the URL and the files it names.
 */
void redis_inspect(const struct config *config, bool offline, const struct log *findings);

/* What a server with this maxmemory-policy does wrong when it is full, or NULL. */
const char *redis_policy_risk(struct text policy);
