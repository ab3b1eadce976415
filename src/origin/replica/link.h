/*
 * One connection to a replica, and what is proven of it. A proof belongs to the connection, since
 * the next one to the same address may reach another server. For one thread at a time.
 */
#pragma once

#include "origin/replica/trail.h"

struct replica_link {
    struct sql_session *session;
    uint64_t connects; /* the session's count when the rest was measured */
    int64_t fresh_ms;  /* it has every commit from before this; 0 if nothing is proven */
};

enum replica_state {
    REPLICA_UNKNOWN, /* the samples prove nothing either way */
    REPLICA_GOOD,
    REPLICA_LAGGING,
    REPLICA_FAILING, /* or no replica of this primary; its session has the cause */
};

/* Within work on the link's session: whether it lags less than `window_ms`, asking if need be. */
enum replica_state replica_link_measure(struct replica_link *link, struct trail *trail,
                                        struct sql_session *primary, int64_t window_ms);
