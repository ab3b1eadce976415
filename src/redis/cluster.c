/*
 * Keeps a cluster's map of slots. The servers that are up are asked for it in turn: seldom while
 * all is well, and often while a slot has no working primary. A server's identity is learnt afresh
 * before it serves a slot that is new to it.
 */
#include "base/clock.h"
#include "net/alarm.h"
#include "redis/command.h"
#include "redis/topology_parts.h"

enum {
    TROUBLED_REFRESH_MS = 100,
    CALM_REFRESH_MS = 1000,
};

static void assign(struct cluster *cluster, int64_t first, int64_t last, struct peer *owner)
{
    bool gained = false;
    for (int64_t slot = first; slot <= last; slot++) {
        struct peer *old = cluster->owners[slot];
        if (old == owner)
            continue;
        if (old)
            old->slot_count--;
        cluster->owners[slot] = owner;
        owner->slot_count++;
        gained = true;
    }
    cluster->moves += gained;
    if (gained)
        peer_recheck(owner);
}

/* A server leaves the host out when it is the one by which it was reached. */
static bool locate(struct endpoint *endpoint, const struct peer *from, struct text host,
                   int64_t port)
{
    return endpoint_set(endpoint, host.size ? host : text_of(from->endpoint.host), port);
}

/* A range is its first and last slot, its primary and its replicas. */
static void learn_range(struct topology *topology, const struct peer *from, struct text range)
{
    struct cluster *cluster = &topology->cluster;
    int64_t count = reply_next(&range).number;
    int64_t first = reply_next(&range).number, last = reply_next(&range).number;
    if (first < 0 || last >= SLOT_COUNT)
        return;
    for (int64_t i = 2; i < count && range.size > 0; i++) {
        struct text server = reply_take(&range);
        reply_next(&server);
        struct text host = reply_next(&server).text;
        struct endpoint endpoint = {0};
        if (!locate(&endpoint, from, host, reply_next(&server).number))
            continue;
        struct text bytes = {(const char *)&endpoint, sizeof endpoint};
        struct text known = buffer_text(&cluster->replicas);
        struct peer *owner = i == 2 ? topology_server(topology, &endpoint) : NULL;
        if (owner)
            assign(cluster, first, last, owner);
        else if (!memmem(known.data, known.size, bytes.data, bytes.size))
            buffer_append(&cluster->replicas, bytes);
    }
}

void cluster_learn_map(struct topology *topology, const struct peer *from, struct text reply)
{
    struct cluster *cluster = &topology->cluster;
    struct reply head = reply_next(&reply);
    bool refused = head.type != '*' || head.number == 0;
    if (refused && !cluster->refused)
        log_write(topology->group.log, LOG_LEVEL_WARNING, "Redis at %s:%u gave no map of slots: %s",
                  from->endpoint.host, from->endpoint.port,
                  head.type == '*' ? "none is assigned" : REDIS_ERROR_SHOW(head));
    cluster->refused = refused;
    if (refused)
        return;
    buffer_clear(&cluster->replicas);
    for (int64_t i = 0; i < head.number; i++)
        learn_range(topology, from, reply_take(&reply));
}

static void on_map(struct exchange *exchange, struct text replies)
{
    struct topology *topology = CONTAINER_OF(exchange, struct topology, cluster.question);
    struct cluster *cluster = &topology->cluster;
    const struct peer *from = cluster->asked;
    cluster->asked = NULL;
    alarm_ring(topology->group.changed);
    if (replies.data)
        cluster_learn_map(topology, from, replies);
}

static bool is_informant(const struct peer *peer)
{
    return peer->state == PEER_UP && peer->clustered;
}

static void ask_for_map(struct topology *topology, int64_t now_ms)
{
    struct cluster *cluster = &topology->cluster;
    unsigned count = 0;
    LIST_EACH(peer, &topology->servers, struct peer, link)
        count += is_informant(peer);
    if (count == 0)
        return;
    unsigned skipped = cluster->turn++ % count;
    LIST_EACH(peer, &topology->servers, struct peer, link) {
        if (!is_informant(peer) || skipped-- > 0)
            continue;
        cluster->asked = peer;
        cluster->asked_ms = now_ms;
        cluster->outdated = false;
        cluster->question = (struct exchange){on_map, .replies = 1};
        REDIS_WRITE(pipeline_output(peer->pipeline), "CLUSTER", "SLOTS");
        pipeline_send(peer->pipeline, &cluster->question);
        return;
    }
}

static void call_on_everyone(struct topology *topology)
{
    const struct redis_settings *settings = topology->group.settings;
    for (size_t i = 0; i < settings->seed_count; i++)
        topology_server(topology, &settings->seeds[i]);
    const struct buffer *replicas = &topology->cluster.replicas;
    for (size_t at = 0; at < replicas->size; at += sizeof(struct endpoint))
        topology_server(topology, (const void *)(replicas->data + at));
}

void cluster_review(struct topology *topology)
{
    struct cluster *cluster = &topology->cluster;
    int64_t now_ms = clock_now_ms();
    unsigned served = 0;
    bool any_alive = false, any_established = false;
    for (const struct peer *peer = NULL; (peer = topology_next_primary(topology, peer));) {
        bool alive = peer->state != PEER_DOWN, established = alive && peer->established;
        any_alive |= alive;
        any_established |= established;
        served += established && peer->is_primary ? peer->slot_count : 0;
    }

    if (!any_alive)
        call_on_everyone(topology);
    if (any_established)
        LIST_EACH(peer, &topology->servers, struct peer, link)
            if (peer->slot_count == 0 && peer->wanted_until_ms < now_ms)
                peer_destroy(peer);

    bool troubled = cluster->outdated || served < SLOT_COUNT;
    int64_t interval_ms = troubled ? TROUBLED_REFRESH_MS : CALM_REFRESH_MS;
    if (!cluster->asked && now_ms - cluster->asked_ms >= interval_ms)
        ask_for_map(topology, now_ms);
    if (troubled)
        alarm_set(topology->group.changed, TROUBLED_REFRESH_MS);
}

bool cluster_redirect(struct topology *topology, const struct peer *from, struct text error,
                      bool moved, struct endpoint *target)
{
    /* CODE SLOT HOST:PORT, where an IPv6 host has no brackets. */
    const char *end = error.data + error.size;
    const char *first = memchr(error.data, ' ', error.size);
    const char *last = memrchr(error.data, ' ', error.size);
    const char *colon = memrchr(error.data, ':', error.size);
    int64_t slot, port;
    if (first == last || !colon || colon < last ||
        !text_to_integer((struct text){first + 1, (size_t)(last - first - 1)}, &slot) ||
        !text_to_integer((struct text){colon + 1, (size_t)(end - colon - 1)}, &port) || slot < 0 ||
        slot >= SLOT_COUNT ||
        !locate(target, from, (struct text){last + 1, (size_t)(colon - last - 1)}, port))
        return false;
    if (!moved)
        return true;

    struct peer *owner = topology_server(topology, target);
    if (owner)
        assign(&topology->cluster, slot, slot, owner);
    topology->cluster.outdated = true;
    alarm_ring(topology->group.changed);
    return owner;
}
