/* Starts and stops the server's threads, and deals new connections out to the workers. */
#include "server/shared.h"

#include "base/clock.h"
#include "engine/crew.h"
#include "net/listener.h"
#include "server/aside/service.h"
#include "server/budget.h"
#include "server/client.h"
#include "server/limits.h"
#include "server/worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

static void refuse(enum protocol protocol, int fd, struct text redis_reply)
{
    client_refuse(fd, protocol == PROTOCOL_REDIS
                          ? redis_reply
                          : TEXT("HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n"));
}

static void admit(struct server *server, enum protocol protocol, int fd)
{
    struct worker *idlest = server->workers[0];
    for (size_t i = 1; i < server->worker_count; i++)
        if (server->workers[i]->client_count < idlest->client_count)
            idlest = server->workers[i];

    if (!budget_has_descriptor(server)) {
        if (tally_add(&server->tally, METRIC_rejected_connections, 1) == 1)
            log_write(&server->log, LOG_LEVEL_WARNING,
                      "refusing clients beyond %zu; the limit on open files sets this number",
                      server->max_clients);
        refuse(protocol, fd, TEXT("-ERR max number of clients reached\r\n"));
        return;
    }
    uint64_t id = tally_add(&server->tally, METRIC_total_connections_received, 1);
    struct client *client = client_create(idlest, protocol, fd, id);
    if (client)
        worker_adopt(idlest, client);
    else
        refuse(protocol, fd, TEXT("-OVERLOADED out of memory\r\n"));
}

static void on_accept(void *context, int fd)
{
    struct door *door = context;
    pthread_mutex_lock(&door->server->door_lock);
    admit(door->server, door->protocol, fd);
    pthread_mutex_unlock(&door->server->door_lock);
}

static void on_pause(void *context)
{
    struct door *door = context;
    pthread_mutex_lock(&door->server->door_lock);
    tally_add(&door->server->tally, METRIC_listener_pauses, 1);
    pthread_mutex_unlock(&door->server->door_lock);
}

static bool open_door(struct server *server, enum protocol protocol, struct addresses addresses,
                      struct error *error)
{
    struct door *door = &server->doors[protocol];
    *door = (struct door){server, protocol, NULL};
    struct listener_options options = {addresses, on_accept, on_pause, door, server->log};
    return addresses.count == 0 || (door->listener = listener_start(&options, error));
}

static bool open_doors(struct server *server, struct error *error)
{
    const struct config *config = server->config;
    if (!open_door(server, PROTOCOL_HTTP, config->http, error)) {
        if (config->has_own_http)
            return false;
        /* As a rule another node on this machine has the default, and that is no reason to stop. */
        log_write(&server->log, LOG_LEVEL_WARNING, "going on without the HTTP interface: %s",
                  error->message);
    }
    return open_door(server, PROTOCOL_PROBES, config->probes, error) &&
           open_door(server, PROTOCOL_REDIS, config->listen, error);
}

static bool make_run_id(struct server *server)
{
    unsigned char bytes[sizeof server->run_id / 2];
    if (getentropy(bytes, sizeof bytes) < 0)
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(server->run_id + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

static void visit_metrics(void *owner, metric_visitor *visit, void *context)
{
    const struct server *server = owner;
    uint64_t values[SERVER_METRIC_COUNT];
    for (size_t metric = 0; metric < SERVER_METRIC_COUNT; metric++) {
        values[metric] = server->tally.values[metric] + server->aside_tally.values[metric];
        for (size_t i = 0; i < server->worker_count; i++)
            values[metric] += server->workers[i]->tally.values[metric];
    }
    values[METRIC_log_dropped_lines] = server->logger->dropped;
    struct metric_set set = server_metric_set(values);
    visit(context, &set);
}

static bool start_threads(struct server *server, struct config *config, struct error *error)
{
    if (!(server->view = view_create(config, error)))
        return false;
    if (config->redis.hosts.count > 0 && !redis_settings_init(&server->redis, config, error))
        return false;
    server->workers = calloc((size_t)config->threads, sizeof(struct worker *));
    server->throttle = calloc(1, sizeof *server->throttle);
    server->roster = roster_create();
    if (!server->workers || !server->roster || !server->throttle)
        return FAIL(error, "out of memory");
    if (!make_run_id(server) ||
        getentropy(&server->throttle->seed, sizeof server->throttle->seed) < 0)
        return FAIL(error, "the system gives no random bytes");

    struct insight_options insight = {.engine = server->engine,
                                      .config = config,
                                      .log = server->log,
                                      .visit_server = visit_metrics,
                                      .server = server};
    if (!(server->insight = insight_create(&insight, error)))
        return false;
    if (!aside_service_prepare(server, server->view, error))
        return false;
    aside_service_change_view(server->aside, server->view);
    for (; server->worker_count < (size_t)config->threads; server->worker_count++) {
        server->workers[server->worker_count] = worker_start(server, error);
        if (!server->workers[server->worker_count])
            return false;
    }
    return insight_start(server->insight, error) && open_doors(server, error);
}

struct server *server_start(const struct server_options *options, struct error *error)
{
    struct server *server = malloc(sizeof *server);
    if (!server) {
        error_set(error, "out of memory");
        return NULL;
    }
    *server = (struct server){.engine = options->engine,
                              .config = options->config,
                              .door_lock = PTHREAD_MUTEX_INITIALIZER,
                              .logger = options->logger,
                              .log = logger_log(options->logger),
                              .started_ms = clock_now_ms(),
                              .max_clients = budget_plan_descriptors(options->config)};
    command_index_init(&server->commands);
    bool has_reloader = reloader_init(server, options->file) || FAIL(error, "out of memory");
    if (has_reloader && start_threads(server, options->config, error))
        return server;
    server_stop(server);
    return NULL;
}

void server_stop(struct server *server)
{
    for (size_t i = 0; i < PROTOCOL_COUNT; i++)
        listener_stop(server->doors[i].listener);
    reloader_close(&server->reloader);
    for (size_t i = 0; i < server->worker_count; i++)
        worker_stop(server->workers[i]);
    /* A worker's last INFO reads the others' tallies, so none is freed while any runs. */
    for (size_t i = 0; i < server->worker_count; i++)
        worker_join(server->workers[i]);
    crew_destroy(server->reloader.crew);
    aside_service_stop(server->aside);
    insight_stop(server->insight);
    for (size_t i = 0; i < server->worker_count; i++)
        worker_destroy(server->workers[i]);
    redis_settings_free(&server->redis);
    view_destroy(server->view);
    free(server->workers);
    free(server->throttle);
    free(server->roster);
    free(server);
}

struct metric_set server_metric_set(const uint64_t *values)
{
#define SERVER_METRIC_ROW(name, kind, help) {#name, METRIC_##kind, help, METRIC_##name},
    static const struct metric metrics[] = {SERVER_METRICS(SERVER_METRIC_ROW)};
    return (struct metric_set){METRIC_SERVER, NULL, metrics, values, SERVER_METRIC_COUNT};
}
