/*
 * How far a database's history goes, in one form for PostgreSQL, MariaDB and MySQL: ranges of
 * numbers, each from a source that numbers its changes. Pure functions, but for progress_ask.
 */
#pragma once

#include "origin/sql/session.h"

/* All zeros is an empty one. */
struct progress {
    struct buffer ranges;
    uint64_t server; /* tells MySQL servers apart; 0 for the others */
};

/* Work for sql_session_work: what a primary has committed, or what a replica has applied. */
bool progress_ask_primary(void *progress, struct sql_session *session);
bool progress_ask_replica(void *progress, struct sql_session *session);

/*
 * Reads items that commas separate. `SOURCE-N` is a counter that has reached N, and `UUID:1-5:7`
 * is a part of a MySQL GTID set, tags included. False if it is neither, or memory runs out.
 */
bool progress_parse(struct progress *progress, struct text text);

/* Whether `applied` has all that `wanted` has. */
bool progress_covers(const struct progress *applied, const struct progress *wanted);

/* Whether they are of two servers, and have a source in common. */
bool progress_is_related(const struct progress *a, const struct progress *b);

/* Whether a counter of `a` has passed the same one of `b`. */
bool progress_is_ahead(const struct progress *a, const struct progress *b);

void progress_free(struct progress *progress);
