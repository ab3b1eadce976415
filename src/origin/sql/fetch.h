/* Runs a batch by a plan, and turns its rows into values. For work on a session. */
#pragma once

#include "core/batch.h"
#include "origin/sql/plan.h"

/*
 * Settles every load, or fails; a failure's loads mean nothing. If the rows are not of the plan's
 * shape it fails as SQL_STALE, and leaves their signature in `seen`. Given the same there again, it
 * takes the difference for one between describing and running, and has the plan expect it.
 */
bool sql_fetch(struct sql_session *session, struct sql_plan *plan, struct batch *batch,
               uint64_t *seen);

/* A value of the row at hand, as a key has it. */
struct sql_value sql_fetch_key_value(struct sql_session *session, const struct sql_shape *shape,
                                     size_t index);

/* Whether a column's value is the bytes of a placeholder's UUID, whose text would be longer. */
static inline bool sql_fetch_is_packed_uuid(const struct param_config *param, struct text value)
{
    return param->type == PARAM_UUID && value.size == UUID_BYTES;
}

/* Writes the key of the row at hand, whose placeholders' values begin at column `first`. */
bool sql_fetch_write_key(struct buffer *out, struct sql_session *session,
                         const struct cache_config *cache, const struct sql_shape *shape,
                         size_t first);
