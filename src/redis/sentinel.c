/*
 * Finds the primary through the Sentinels. Each is asked several times a second, because a deposed
 * primary may go on answering and tells its clients nothing. With none up, the primary stays.
 */
#include "redis/command.h"
#include "redis/topology_parts.h"

static unsigned ask_sentinel(const struct peer *peer, struct buffer *out)
{
    /* During a failover the first has the new epoch with the old address, so both are needed. */
    const char *service = peer->group->settings->service;
    REDIS_WRITE(out, "SENTINEL", "MASTER", service);
    REDIS_WRITE(out, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", service);
    return 2;
}

static bool learn_sentinel(struct peer *peer, struct text replies, struct error *error)
{
    struct text fields = reply_take(&replies);
    struct reply head = reply_next(&fields);
    if (head.type != '*')
        return FAIL(error, "%s", REDIS_ERROR_SHOW(head));
    for (struct reply name; (name = reply_next(&fields)).type;) {
        struct text value = reply_next(&fields).text;
        if (text_is(name.text, "config-epoch"))
            text_to_integer(value, &peer->advised_epoch);
    }

    head = reply_next(&replies);
    struct text host = reply_next(&replies).text;
    int64_t port;
    if (head.type != '*' || !text_to_integer(reply_next(&replies).text, &port) ||
        !endpoint_set(&peer->advised, host, port))
        return FAIL(error, "%s", REDIS_ERROR_SHOW(head));
    return true;
}

const struct peer_role sentinel_role = {"Sentinel", true, .ask = ask_sentinel,
                                        .learn = learn_sentinel};

void sentinel_review(struct topology *topology)
{
    const struct peer *best = NULL;
    LIST_EACH(peer, &topology->sentinels, struct peer, link)
        if (peer->state == PEER_UP && (!best || peer->advised_epoch > best->advised_epoch))
            best = peer;
    if (!best)
        return;

    struct peer *old = topology->primary;
    if (old && endpoint_equal(&old->endpoint, &best->advised)) {
        topology->primary_epoch = best->advised_epoch;
        return;
    }
    /* Sentinels that were set up afresh count from 0, so older advice beats a dead primary. */
    if (old && old->state != PEER_DOWN && best->advised_epoch <= topology->primary_epoch)
        return;
    if (old)
        log_write(topology->group.log, LOG_LEVEL_WARNING,
                  "the Sentinels have moved the primary to %s:%u", best->advised.host,
                  best->advised.port);
    topology->primary = topology_server(topology, &best->advised);
    topology->primary_epoch = best->advised_epoch;
    peer_destroy(old);
}
