/*
 * A transaction reaches the binlog before other sessions can see it: briefly as a rule, and for as
 * long as a semi-synchronous replica takes. These wait that out, without a limit.
 */
#pragma once

#include "feed/binlog/server.h"

/* MariaDB: for all before `place`. Sets `visible` to how far it has got. */
bool barrier_await_place(struct server *server, struct place place, struct place *visible);

/* MariaDB, whose places run ahead of XA COMMIT: for those in `xids`, each followed by a space. */
bool barrier_await_xids(struct server *server, struct text xids);

/* MySQL with GTIDs. */
bool barrier_await_gtids(struct server *server, const struct gtid_set *gtids);

/* MySQL without GTIDs: for all that is in the binlog now. */
bool barrier_await_commits(struct server *server);

/* Whether that can tell one commit from another. If not, it needs a moment with none under way. */
bool barrier_sees_commits(struct server *server, bool *sees);
