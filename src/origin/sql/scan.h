/* Lists the keys that exist, a page at a time, for a filter. For work on a session. */
#pragma once

#include "core/batch.h"
#include "origin/sql/session.h"

/* `source` has the table, or the query that lists the keys. */
bool sql_scan(struct sql_session *session, const struct cache_config *source, struct scan *scan);
