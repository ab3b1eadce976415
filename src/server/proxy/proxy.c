/* A proxy's life: it follows the topology, asks Redis about itself, and keeps time for the links.
 */
#include "server/proxy/shard.h"

#include "base/clock.h"
#include "net/alarm.h"
#include "redis/command.h"
#include "redis/slot.h"
#include "server/client.h"
#include "server/proxy/link.h"
#include "server/worker.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ASK_INTERVAL_MS = 1000,
    ASK_PATIENCE_MS = 2000,
};

/* ---- Shards ---- */

struct shard *shard_at(struct proxy *proxy, const struct endpoint *endpoint, struct error *error)
{
    LIST_EACH(shard, &proxy->shards, struct shard, member)
        if (endpoint_equal(&shard->endpoint, endpoint))
            return shard;
    struct shard *shard = malloc(sizeof *shard);
    if (!shard) {
        error_set(error, "out of memory");
        return NULL;
    }
    *shard = (struct shard){.proxy = proxy, .endpoint = *endpoint};
    list_init(&shard->shared);
    list_init(&shard->spare);
    list_init(&shard->taken);
    list_append(&proxy->shards, &shard->member);
    return shard;
}

static const struct peer *owner_of(const struct proxy *proxy, int slot)
{
    return slot < 0 ? topology_next_primary(proxy->topology, NULL)
                    : topology_owner(proxy->topology, (unsigned)slot);
}

/* A failed probe is no reason not to try: the server may be running a long command. */
struct shard *shard_for(struct proxy *proxy, int slot, struct error *error)
{
    const struct peer *peer = owner_of(proxy, slot);
    for (const struct peer *other = peer; slot < 0 && other && peer->state == PEER_DOWN;) {
        other = topology_next_primary(proxy->topology, other);
        if (other && other->state != PEER_DOWN)
            peer = other;
    }
    if (!peer) {
        error_set(error, "no primary is known");
        return NULL;
    }
    struct shard *shard = shard_at(proxy, &peer->endpoint, error);
    if (!shard)
        return NULL;
    shard->primary = true;
    shard->silent &= peer->state == PEER_DOWN;
    if (!shard->silent)
        return shard;
    error_set(error, "it has stopped answering");
    return NULL;
}

int shard_next_slot(const struct proxy *proxy, int slot)
{
    if (!proxy_is_clustered(proxy))
        return ANY_SLOT;
    int next = ANY_SLOT;
    for (const struct peer *peer = NULL; (peer = topology_next_primary(proxy->topology, peer));) {
        int first = 0;
        while (owner_of(proxy, first) != peer)
            first++;
        if (first > slot && (next == ANY_SLOT || first < next))
            next = first;
    }
    return next;
}

int proxy_slot_of(const struct proxy *proxy, struct text key)
{
    return proxy_is_clustered(proxy) ? (int)slot_of(TEXT(""), key) : ANY_SLOT;
}

bool proxy_reaches(struct proxy *proxy, int slot)
{
    const struct peer *peer = owner_of(proxy, slot);
    return peer && peer->state != PEER_DOWN;
}

static void visit_links(struct shard *shard, void (*visit)(struct link *link))
{
    struct list *lists[] = {&shard->taken, &shard->shared, &shard->spare};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH(link, lists[i], struct link, member)
            visit(link);
}

static void review_shard(struct shard *shard)
{
    const struct topology *topology = shard->proxy->topology;
    const struct peer *peer = topology_next_primary(topology, NULL);
    while (peer && !endpoint_equal(&peer->endpoint, &shard->endpoint))
        peer = topology_next_primary(topology, peer);
    if (shard->primary && !peer) {
        shard->proxy->changes++;
        visit_links(shard, link_depose);
    }
    shard->primary = peer != NULL;
}

/* ---- What Redis says of itself ---- */

bool proxy_is_settled(const struct proxy *proxy)
{
    return topology_is_settled(proxy->topology) && (proxy->informed || !proxy->asking);
}

void proxy_await(const struct call *call)
{
    struct list *link = &call->client->session.traffic.waiting_link;
    list_remove(link);
    list_append(&call->worker->proxy->waiting, link);
    call->client->session.postponed = true;
}

static void wake_waiting(struct proxy *proxy)
{
    LIST_EACH(client, &proxy->waiting, struct client, session.traffic.waiting_link) {
        list_remove(&client->session.traffic.waiting_link);
        worker_schedule(proxy->worker, client);
    }
}

static void on_informed(struct exchange *exchange, struct text replies)
{
    struct proxy *proxy = CONTAINER_OF(exchange, struct proxy, question);
    proxy->asking = false;
    wake_waiting(proxy);
    if (!replies.data || !signatures_learn(&proxy->signatures, reply_take(&replies)))
        return;
    proxy->informed = true;
    proxy->outdated = false;
    struct text version = redis_info_field(reply_next(&replies).text, "redis_version");
    snprintf(proxy->version, sizeof proxy->version, "%.*s", (int)version.size, version.data);
    if (reply_next(&replies).number == 2 && reply_next(&replies).type)
        text_to_integer(reply_next(&replies).text, &proxy->database_count);
}

static void ask_redis(struct proxy *proxy)
{
    const struct peer *peer = topology_next_primary(proxy->topology, NULL);
    while (peer && peer->state != PEER_UP)
        peer = topology_next_primary(proxy->topology, peer);
    int64_t now_ms = clock_now_ms();
    if (!peer || proxy->asking || (proxy->informed && now_ms - proxy->asked_ms < ASK_INTERVAL_MS))
        return;
    struct buffer *out = pipeline_output(peer->pipeline);
    REDIS_WRITE(out, "COMMAND");
    REDIS_WRITE(out, "INFO", "server");
    if (proxy->counts_databases)
        REDIS_WRITE(out, "CONFIG", "GET", "databases");
    proxy->question = (struct exchange){on_informed, 2U + proxy->counts_databases,
                                        .patience_ms = ASK_PATIENCE_MS};
    pipeline_send(peer->pipeline, &proxy->question);
    proxy->asking = true;
    proxy->asked_ms = now_ms;
}

void proxy_count_databases(struct proxy *proxy)
{
    if (proxy->counts_databases || !proxy_is_settled(proxy) || proxy->asking)
        return;
    proxy->counts_databases = proxy->outdated = true;
    proxy->informed = false;
    ask_redis(proxy);
}

const char *proxy_redis_version(const struct proxy *proxy)
{
    return proxy && *proxy->version ? proxy->version : "7.2.0";
}

/* ---- Events ---- */

static void on_changed(void *context)
{
    struct proxy *proxy = context;
    LIST_EACH(shard, &proxy->shards, struct shard, member)
        review_shard(shard);
    uint64_t digest = topology_digest(proxy->topology);
    proxy->outdated |= digest != proxy->digest;
    proxy->digest = digest;
    if (proxy->outdated)
        ask_redis(proxy);
    wake_waiting(proxy);
}

static void on_tick(int fd, short events, void *context)
{
    (void)fd, (void)events;
    struct proxy *proxy = context;
    arrears_tick(proxy);
    LIST_EACH(shard, &proxy->shards, struct shard, member) {
        visit_links(shard, link_tick);
        if (!shard->primary && list_is_empty(&shard->shared) && list_is_empty(&shard->spare) &&
            list_is_empty(&shard->taken)) {
            list_remove(&shard->member);
            free(shard);
        }
    }
}

static void on_retry(int fd, short events, void *context)
{
    (void)fd, (void)events;
    trip_retry_delayed(context);
}

struct proxy *proxy_create(struct worker *worker, const struct redis_settings *settings)
{
    struct proxy *proxy = malloc(sizeof *proxy);
    if (!proxy)
        return NULL;
    *proxy = (struct proxy){
        .worker = worker,
        .settings = settings,
        .tick = event_new(worker->base, -1, EV_PERSIST, on_tick, proxy),
        .retry = evtimer_new(worker->base, on_retry, proxy),
        .database_count = DATABASE_COUNT,
        .outdated = true,
    };
    list_init(&proxy->shards);
    list_init(&proxy->waiting);
    list_init(&proxy->delayed);
    list_init(&proxy->arrears.waiting);
    proxy->topology = topology_create(worker->base, settings, &proxy->log, on_changed, proxy);
    bool has_runner = runner_init(&proxy->arrears.runner, worker->base, proxy->topology, settings);
    if (has_runner && proxy->topology && proxy->tick && proxy->retry &&
        alarm_set(proxy->tick, TICK_MS) && signatures_learn(&proxy->signatures, TEXT("")))
        return proxy;
    proxy_destroy(proxy);
    return NULL;
}

void proxy_destroy(struct proxy *proxy)
{
    if (!proxy)
        return;
    LIST_EACH(trip, &proxy->delayed, struct trip, queue_link)
        trip_fail(trip, false, "the node is stopping");
    LIST_EACH(shard, &proxy->shards, struct shard, member) {
        visit_links(shard, link_destroy);
        free(shard);
    }
    topology_destroy(proxy->topology);
    arrears_free(&proxy->arrears);
    alarm_destroy(proxy->tick);
    alarm_destroy(proxy->retry);
    signatures_free(&proxy->signatures);
    buffer_free(&proxy->request);
    buffer_free(&proxy->keys);
    buffer_free(&proxy->words);
    free(proxy);
}
