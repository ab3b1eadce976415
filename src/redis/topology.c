#include "base/hash.h"
#include "net/alarm.h"
#include "redis/command.h"
#include "redis/topology_parts.h"

#include <stdlib.h>

enum {
    OLDEST_VERSION = 7, /* the first with flags on scripts */
    VISIT_MS = 10000,   /* how long a peer is kept for the sake of one ASK */
};

static unsigned ask_server(const struct peer *peer, struct buffer *out)
{
    REDIS_WRITE(out, "INFO", "replication");
    if (peer->established && !peer->clustered)
        return 1;
    REDIS_WRITE(out, "CLUSTER", "INFO");
    if (peer->established)
        return 2;
    REDIS_WRITE(out, "INFO", "server");
    return 3;
}

static bool learn_kind(struct peer *peer, struct text info, struct error *error)
{
    const struct redis_settings *settings = peer->group->settings;
    struct text version = redis_info_field(info, "redis_version");
    struct text mode = redis_info_field(info, "redis_mode");
    if (mode.size == 0)
        mode = redis_info_field(info, "server_mode"); /* Valkey */
    peer->clustered = text_is(mode, "cluster");

    if (text_is(mode, "sentinel"))
        return FAIL(error, "it is a Sentinel; write redis+sentinel://HOST:PORT/NAME");
    if (version.size > 0 && strtol(version.data, NULL, 10) < OLDEST_VERSION)
        return FAIL(error, "it is version %s, and Seawall needs %d or later", TEXT_SHOW(version),
                    OLDEST_VERSION);
    if (!peer->clustered && !settings->service && settings->seed_count > 1)
        return FAIL(error, "the URL lists several hosts, and this one is not part of a cluster");
    return true;
}

static bool learn_server(struct peer *peer, struct text replies, struct error *error)
{
    struct reply replication = reply_next(&replies), cluster = reply_next(&replies);
    if (replication.type != '$')
        return FAIL(error, "%s", REDIS_ERROR_SHOW(replication));
    if (!peer->established && !learn_kind(peer, reply_next(&replies).text, error))
        return false;
    if (peer->clustered && cluster.type != '$')
        return FAIL(error, "%s", REDIS_ERROR_SHOW(cluster));

    struct text history = redis_info_field(replication.text, "master_replid");
    if (history.size == 0)
        return FAIL(error, "its INFO has no master_replid, so a failover would go unseen");
    peer->is_primary = text_is(redis_info_field(replication.text, "role"), "master");
    if (!peer->is_primary)
        return peer->clustered || FAIL(error, "it is a replica");
    /* A shard cannot regain a slot that it once gave away without raising its epoch. */
    struct text epoch = redis_info_field(cluster.text, "cluster_my_epoch");
    peer->identity = hash_text(history, hash_text(epoch, 0));
    return true;
}

static const struct peer_role server_role = {"Redis", .ask = ask_server, .learn = learn_server};

static struct peer *add_peer(struct topology *topology, struct list *peers,
                             const struct peer_role *role, const struct endpoint *endpoint)
{
    LIST_EACH(peer, peers, struct peer, link)
        if (endpoint_equal(&peer->endpoint, endpoint))
            return peer;
    struct peer *peer = peer_create(&topology->group, role, endpoint);
    if (peer)
        list_append(peers, &peer->link);
    return peer;
}

struct peer *topology_server(struct topology *topology, const struct endpoint *endpoint)
{
    return add_peer(topology, &topology->servers, &server_role, endpoint);
}

static bool any_is(const struct list *peers, enum peer_state state)
{
    LIST_EACH(peer, peers, struct peer, link)
        if (peer->state == state)
            return true;
    return false;
}

static bool has_settled(const struct topology *topology)
{
    const struct peer *primary = topology_next_primary(topology, NULL);
    if (!primary)
        return !topology->cluster.asked && !any_is(&topology->servers, PEER_PENDING) &&
               !any_is(&topology->sentinels, PEER_PENDING);
    for (; primary; primary = topology_next_primary(topology, primary))
        if (primary->state == PEER_PENDING)
            return false;
    return true;
}

/* The servers that are up say whether this is a cluster. While none is, nothing changes. */
static void detect_kind(struct topology *topology)
{
    struct peer *alone = NULL;
    LIST_EACH(peer, &topology->servers, struct peer, link) {
        if (peer->state == PEER_DOWN || !peer->established)
            continue;
        if (peer->clustered) {
            topology->clustered = true;
            topology->primary = NULL;
            return;
        }
        if (endpoint_equal(&peer->endpoint, &topology->group.settings->seeds[0]))
            alone = peer;
    }
    if (alone) {
        topology->clustered = false;
        topology->primary = alone;
    }
}

static void on_review(int fd, short events, void *argument)
{
    (void)fd, (void)events;
    struct topology *topology = argument;
    if (topology->group.settings->service)
        sentinel_review(topology);
    else
        detect_kind(topology);
    if (topology->clustered)
        cluster_review(topology);
    topology->settled = topology->settled || has_settled(topology);
    topology->changed(topology->context);
}

struct topology *topology_create(struct event_base *base, const struct redis_settings *settings,
                                 const struct log *log, void (*changed)(void *context),
                                 void *context)
{
    struct topology *topology = calloc(1, sizeof *topology);
    if (!topology)
        return NULL;
    topology->group =
        (struct peer_group){base, settings, log, evtimer_new(base, on_review, topology)};
    topology->changed = changed;
    topology->context = context;
    list_init(&topology->servers);
    list_init(&topology->sentinels);

    bool made = topology->group.changed;
    for (size_t i = 0; made && i < settings->seed_count; i++)
        made = settings->service
                   ? add_peer(topology, &topology->sentinels, &sentinel_role, &settings->seeds[i])
                   : topology_server(topology, &settings->seeds[i]);
    if (made)
        return topology;
    topology_destroy(topology);
    return NULL;
}

void topology_destroy(struct topology *topology)
{
    if (!topology)
        return;
    list_splice(&topology->servers, &topology->sentinels);
    LIST_EACH(peer, &topology->servers, struct peer, link)
        peer_destroy(peer);
    alarm_destroy(topology->group.changed);
    buffer_free(&topology->cluster.replicas);
    free(topology);
}

bool topology_is_settled(const struct topology *topology)
{
    return topology->settled;
}

bool topology_is_clustered(const struct topology *topology)
{
    return topology->clustered;
}

struct peer *topology_next_primary(const struct topology *topology, const struct peer *peer)
{
    if (!topology->clustered)
        return peer ? NULL : topology->primary;
    const struct list *servers = &topology->servers;
    for (struct list *link = peer ? peer->link.next : servers->next; link != servers;
         link = link->next)
        if (CONTAINER_OF(link, struct peer, link)->slot_count > 0)
            return CONTAINER_OF(link, struct peer, link);
    return NULL;
}

uint64_t topology_digest(const struct topology *topology)
{
    uint64_t digest = 0;
    for (const struct peer *peer = NULL; (peer = topology_next_primary(topology, peer));)
        digest += peer->identity;
    return digest;
}

static struct route route_to(const struct topology *topology, struct peer *peer, int64_t now_ms)
{
    if (!peer)
        return (struct route){topology->settled ? PEER_DOWN : PEER_PENDING, NULL};
    enum peer_state state = peer_state_at(peer, now_ms);
    /* It has changed in a way that the next review or the next map of slots will deal with. */
    if (state == PEER_UP && (!peer->is_primary || peer->clustered != topology->clustered))
        state = PEER_PENDING;
    return (struct route){state, peer};
}

struct peer *topology_owner(const struct topology *topology, unsigned slot)
{
    return topology->clustered ? topology->cluster.owners[slot] : topology->primary;
}

uint64_t topology_moves(const struct topology *topology)
{
    return topology->cluster.moves;
}

struct route topology_route(struct topology *topology, unsigned slot, int64_t now_ms)
{
    return route_to(topology, topology_owner(topology, slot), now_ms);
}

struct route topology_visit(struct topology *topology, const struct endpoint *endpoint,
                            int64_t now_ms)
{
    struct peer *peer = topology_server(topology, endpoint);
    if (peer)
        peer->wanted_until_ms = now_ms + VISIT_MS;
    return route_to(topology, peer, now_ms);
}

enum redirection topology_heed(struct topology *topology, struct peer *from, struct reply error,
                               struct endpoint *target)
{
    static const char *const unfit[] = {"LOADING", "READONLY", "MASTERDOWN", "BUSY", "NOAUTH"};
    for (size_t i = 0; i < COUNT_OF(unfit); i++)
        if (reply_is_error(error, unfit[i]))
            peer_reject(from, REDIS_ERROR_SHOW(error));
    if (!topology->clustered)
        return REDIRECTION_NONE;

    bool moved = reply_is_error(error, "MOVED");
    if ((moved || reply_is_error(error, "ASK")) &&
        cluster_redirect(topology, from, error.text, moved, target))
        return moved ? REDIRECTION_MOVED : REDIRECTION_ASK;
    if (reply_is_error(error, "CLUSTERDOWN"))
        topology->cluster.outdated = true;
    return reply_is_error(error, "TRYAGAIN") ? REDIRECTION_LATER : REDIRECTION_NONE;
}
