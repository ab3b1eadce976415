/*
 * Sends work to a replica whose lag is proven to be under `double_delete`, and otherwise to the
 * primary. It has no thread: the loads themselves measure, so an idle node asks nothing and the
 * primary sees no connection beyond `connections`.
 */
#pragma once

#include "origin/origin.h"
#include "origin/sql/session.h"

struct replicas; /* an origin's; for any thread */

/* One thread's connections to them; NULL until first used. */
struct replica_links;

/* Does no I/O. */
struct replicas *replicas_create(const struct origin *origin, struct watchdog *watchdog,
                                 struct error *error);
void replicas_destroy(struct replicas *replicas);        /* accepts NULL */
void replica_links_destroy(struct replica_links *links); /* accepts NULL */

/* As sql_session_work on `primary`, which has the cause of any failure. */
bool replicas_work(struct replicas *replicas, struct replica_links **links,
                   struct sql_session *primary, bool (*work)(void *, struct sql_session *),
                   void *context, bool *from_replica);

/* For `seawall check`: reaches each replica, measures it, and tries the caches on it. */
void replicas_inspect(const struct origin *origin, struct sql_session *primary,
                      const struct log *findings);
