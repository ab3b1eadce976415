#include "insight/shards.h"

#include "base/clock.h"
#include "base/hash.h"
#include "redis/command.h"
#include "redis/topology.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* Far above a read's, so that a busy moment does not pass for a lost server. */
    TIMEOUT_MS = 1000
};

#define FIELD(metric, field)                          \
    {                                                 \
        field, offsetof(struct redis_metrics, metric) \
    }

static const struct field {
    const char *name;
    size_t offset;
} counters[] = {
    FIELD(redis_keyspace_hits, "keyspace_hits"),
    FIELD(redis_keyspace_misses, "keyspace_misses"),
    FIELD(redis_commands, "total_commands_processed"),
    FIELD(redis_input_bytes, "total_net_input_bytes"),
    FIELD(redis_output_bytes, "total_net_output_bytes"),
    FIELD(redis_expired_keys, "expired_keys"),
    FIELD(redis_evicted_keys, "evicted_keys"),
};

struct shard {
    struct shards *shards;
    struct list link;
    char address[sizeof(struct endpoint) + 8];
    struct redis_metrics metrics;
    struct shard_setup setup;

    struct exchange question;
    int64_t asked_us; /* 0 unless the question is out */
    bool is_primary;
    uint64_t run;                        /* a hash of its run_id; 0 until it has answered */
    uint64_t counts[COUNT_OF(counters)]; /* as it last gave them */
};

struct shards {
    struct redis_settings settings;
    struct log quiet; /* the engine's own connections report the same troubles */
    struct topology *topology;
    void (*polled)(void *context);
    void *context;
    size_t outstanding;

    pthread_mutex_t lock; /* guards changes of the list, and each shard's metrics */
    struct list all;
};

static uint64_t number_of(struct text info, const char *name)
{
    int64_t number;
    return text_to_integer(redis_info_field(info, name), &number) && number > 0 ? (uint64_t)number
                                                                                : 0;
}

static void learn_counters(struct shard *shard, struct text info)
{
    uint64_t run = hash_text(redis_info_field(info, "run_id"), 0) | 1;
    bool restarted = shard->run && run != shard->run;
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        uint64_t count = number_of(info, counters[i].name), before = shard->counts[i];
        uint64_t *total = (uint64_t *)(void *)((char *)&shard->metrics + counters[i].offset);
        if (shard->run)
            *total += restarted || count < before ? count : count - before;
        shard->counts[i] = count;
    }
    shard->metrics.redis_restarts += restarted;
    shard->run = run;
}

static void learn(struct shard *shard, struct text info)
{
    struct redis_metrics *metrics = &shard->metrics;
    uint64_t maxmemory = number_of(info, "maxmemory");
    learn_counters(shard, info);
    metrics->redis_memory_used_bytes = number_of(info, "used_memory");
    metrics->redis_memory_resident_bytes = number_of(info, "used_memory_rss");
    metrics->redis_memory_limit_bytes =
        maxmemory ? maxmemory : number_of(info, "total_system_memory");
    metrics->redis_clients = number_of(info, "connected_clients");
    metrics->redis_replicas = number_of(info, "connected_slaves");

    shard->setup = (struct shard_setup){
        .address = shard->address,
        .has_maxmemory = maxmemory > 0,
        .has_append_log = number_of(info, "aof_enabled") > 0,
        .last_save_failed = text_is(redis_info_field(info, "rdb_last_bgsave_status"), "err") ||
                            text_is(redis_info_field(info, "aof_last_write_status"), "err"),
    };
    snprintf(shard->setup.policy, sizeof shard->setup.policy, "%.31s",
             TEXT_SHOW(redis_info_field(info, "maxmemory_policy")));
}

static void note_state(struct shard *shard, bool is_up)
{
    shard->metrics.redis_up = is_up;
    shard->metrics.redis_failures += !is_up;
}

static void on_answer(struct exchange *exchange, struct text replies)
{
    struct shard *shard = CONTAINER_OF(exchange, struct shard, question);
    struct shards *shards = shard->shards;
    struct reply info = replies.data ? reply_next(&replies) : (struct reply){0};
    pthread_mutex_lock(&shards->lock);
    note_state(shard, info.type == '$');
    if (info.type == '$') {
        histogram_add(&shard->metrics.redis_ping_us, (uint64_t)(clock_now_us() - shard->asked_us));
        learn(shard, info.text);
    }
    pthread_mutex_unlock(&shards->lock);
    shard->asked_us = 0;
    if (--shards->outstanding == 0 && shards->polled)
        shards->polled(shards->context);
}

static struct shard *find(const struct shards *shards, const char *address)
{
    LIST_EACH(shard, &shards->all, struct shard, link)
        if (strcmp(shard->address, address) == 0)
            return shard;
    return NULL;
}

/* With no peer, the server is down. */
static void poll_server(struct shards *shards, const struct endpoint *endpoint,
                        const struct peer *peer)
{
    struct shard fresh = {.shards = shards, .question = {on_answer, .replies = 1}};
    snprintf(fresh.address, sizeof fresh.address, "%s:%u", endpoint->host, endpoint->port);
    struct shard *shard = find(shards, fresh.address);
    if (!shard) {
        if (!(shard = malloc(sizeof *shard)))
            return;
        *shard = fresh;
        list_append(&shards->all, &shard->link);
    }
    shard->is_primary = true;
    if (!peer || peer->state == PEER_DOWN) {
        note_state(shard, false);
    } else if (peer->established && !shard->asked_us) {
        shard->asked_us = clock_now_us();
        shards->outstanding++;
        REDIS_WRITE(pipeline_output(peer->pipeline), "INFO");
        pipeline_send(peer->pipeline, &shard->question);
    }
}

bool shards_poll(struct shards *shards)
{
    const struct topology *topology = shards->topology;
    if (!topology_is_settled(topology))
        return false;
    pthread_mutex_lock(&shards->lock);
    LIST_EACH(shard, &shards->all, struct shard, link)
        shard->is_primary = false;
    const struct peer *peer = topology_next_primary(topology, NULL);
    if (!peer)
        poll_server(shards, &shards->settings.seeds[0], NULL);
    for (; peer; peer = topology_next_primary(topology, peer))
        poll_server(shards, &peer->endpoint, peer);
    LIST_EACH(shard, &shards->all, struct shard, link) {
        if (!shard->is_primary && !shard->asked_us) {
            list_remove(&shard->link);
            free(shard);
        }
    }
    pthread_mutex_unlock(&shards->lock);
    return shards->outstanding > 0;
}

void shards_visit_metrics(struct shards *shards, metric_visitor *visit, void *context)
{
    pthread_mutex_lock(&shards->lock);
    LIST_EACH(shard, &shards->all, struct shard, link) {
        struct metric_set set = metric_set_of(METRIC_REDIS, shard->address, &shard->metrics);
        if (shard->metrics.redis_up || shard->metrics.redis_failures > 0)
            visit(context, &set);
    }
    pthread_mutex_unlock(&shards->lock);
}

const struct shard_setup *shards_setup(const struct shards *shards, const char *address)
{
    const struct shard *shard = find(shards, address);
    return shard && shard->run ? &shard->setup : NULL;
}

struct topology *shards_topology(const struct shards *shards)
{
    return shards->topology;
}

/* The first figures need not wait for a tick. */
static void on_change(void *context)
{
    struct shards *shards = context;
    if (list_is_empty(&shards->all))
        shards_poll(shards);
}

struct shards *shards_create(struct event_base *base, const struct config *config,
                             void (*polled)(void *context), void *context, struct error *error)
{
    struct shards *shards = malloc(sizeof *shards);
    if (!shards) {
        error_set(error, "out of memory");
        return NULL;
    }
    *shards =
        (struct shards){.polled = polled, .context = context, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&shards->all);
    struct redis_settings *settings = &shards->settings;
    if (redis_settings_init(settings, config, error)) {
        settings->timeout_ms = TIMEOUT_MS;
        settings->connect_timeout_ms = MAX(settings->connect_timeout_ms, TIMEOUT_MS);
        if ((shards->topology = topology_create(base, settings, &shards->quiet, on_change, shards)))
            return shards;
        error_set(error, "out of memory");
    }
    shards_destroy(shards);
    return NULL;
}

void shards_destroy(struct shards *shards)
{
    if (!shards)
        return;
    shards->polled = NULL;
    topology_destroy(shards->topology);
    LIST_EACH(shard, &shards->all, struct shard, link)
        free(shard);
    redis_settings_free(&shards->settings);
    free(shards);
}
