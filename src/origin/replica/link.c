#include "origin/replica/link.h"

#include "base/clock.h"

static bool is_within(int64_t moment_ms, int64_t window_ms)
{
    return clock_now_ms() - moment_ms < window_ms;
}

static enum replica_state judge(struct replica_link *link, struct trail *trail,
                                struct sql_session *primary, int64_t window_ms,
                                const struct progress *applied)
{
    struct standing standing = trail_compare(trail, applied);
    /*
     * Counters of unrelated servers can share a name. A true replica is ahead only of what the
     * primary said earlier, so before one is first believed, the primary is asked again.
     */
    bool is_doubted = standing.is_ahead && link->fresh_ms == 0;
    link->fresh_ms = 0;
    if (is_doubted && !trail_sample(trail, primary))
        return REPLICA_UNKNOWN;
    if (is_doubted)
        standing = trail_compare(trail, applied);

    if (!is_within(standing.sampled_ms, window_ms))
        return REPLICA_UNKNOWN;
    if (!standing.is_related || (is_doubted && standing.is_ahead)) {
        sql_fail(link->session, SQL_REFUSED, NULL, "nothing shows it to be a replica of %s",
                 primary->url->shown);
        return REPLICA_FAILING;
    }
    /* After a quiet spell the only recent sample is moments old, and to lack it is no fault. */
    if (!is_within(standing.fresh_ms, window_ms))
        return is_within(standing.missed_ms, window_ms / 2) ? REPLICA_UNKNOWN : REPLICA_LAGGING;
    link->fresh_ms = standing.fresh_ms;
    return REPLICA_GOOD;
}

enum replica_state replica_link_measure(struct replica_link *link, struct trail *trail,
                                        struct sql_session *primary, int64_t window_ms)
{
    if (link->connects != link->session->connects)
        *link = (struct replica_link){link->session, link->session->connects, 0};
    if (is_within(link->fresh_ms, window_ms))
        return REPLICA_GOOD;

    struct progress applied = {0};
    enum replica_state state = progress_ask_replica(&applied, link->session)
                                   ? judge(link, trail, primary, window_ms, &applied)
                                   : REPLICA_FAILING;
    progress_free(&applied);
    return state;
}
