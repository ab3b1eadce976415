#include "server/budget.h"

#include "net/mailbox.h"
#include "server/commands/commands.h"
#include "server/worker.h"

#include <sys/resource.h>

enum {
    USED_SLACK_SIZE = 8 * WRITE_SIZE /* a buffer's room beyond this has never been touched */
};

/* ---- Memory ---- */

static size_t replies_size(const struct replies *replies)
{
    const struct pending *last = replies_last(replies);
    return last ? replies->size + last->following.size : 0;
}

static size_t size_of(const struct client *client)
{
    const struct session *session = &client->session;
    const struct buffer *unsent = &client->unsent.bytes;
    return client->backlog.bytes.size + MIN(unsent->capacity, unsent->size + USED_SLACK_SIZE) +
           session->transaction.requests.size + session->transaction.block.requests.size +
           session->replay.bytes.size + replies_size(&session->replies) +
           session->traffic.open_bytes + session->traffic.held_bytes +
           session->traffic.results.bytes.size + session->value_bytes;
}

static void set_charge(struct client *client, size_t size)
{
    tally_add(&client->worker->tally, METRIC_client_memory_bytes, (int64_t)(size - client->charge));
    client->charge = size;
}

void budget_release(struct client *client)
{
    set_charge(client, 0);
}

/* A client is told why, unless the error would take the place of another reply. */
static void evict(struct client *client)
{
    struct session *session = &client->session;
    struct worker *worker = client->worker;
    uint64_t count = tally_add(&worker->tally, METRIC_evicted_clients, 1);
    if ((count & (count - 1)) == 0)
        log_write(&worker->server->log, LOG_LEVEL_WARNING,
                  "clients' buffers are over client_memory; closed a client that held %zu KB",
                  client->charge >> 10);
    bool is_told = client->protocol == PROTOCOL_REDIS && session->end == SESSION_OPEN &&
                   client->needs_input && spool_size(&client->unsent) == 0 &&
                   !replies_last(&session->replies);
    session->end = is_told ? SESSION_QUIT : SESSION_DROPPED;
    transaction_discard(&session->transaction);
    replies_clear(&session->replies);
    spool_free(&client->backlog);
    spool_free(&client->unsent);
    if (is_told)
        call_fail(&(struct call){.worker = worker, .out = &client->unsent.bytes},
                  "OVERLOADED clients' buffers are over client_memory, and this one held the most");
    budget_release(client);
    worker_schedule(worker, client);
}

static uint64_t sum_of(const struct server *server, enum server_metric metric)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < server->worker_count; i++)
        sum += server->workers[i]->tally.values[metric];
    return sum;
}

static uint64_t held_by(const struct worker *worker)
{
    return worker->tally.values[METRIC_client_memory_bytes];
}

static struct worker *fullest_worker(const struct server *server)
{
    struct worker *fullest = server->workers[0];
    for (size_t i = 1; i < server->worker_count; i++)
        if (held_by(server->workers[i]) > held_by(fullest))
            fullest = server->workers[i];
    return fullest;
}

void budget_enforce(struct worker *worker)
{
    const struct server *server = worker->server;
    while (sum_of(server, METRIC_client_memory_bytes) >
           (uint64_t)worker->view->config->client_memory_bytes) {
        struct worker *fullest = fullest_worker(server);
        if (fullest != worker) {
            mailbox_wake(fullest->arrivals);
            return;
        }
        if (held_by(worker) == 0)
            return; /* the others have let go meanwhile */
        struct client *largest = LIST_FRONT(&worker->clients, struct client, link);
        LIST_EACH(client, &worker->clients, struct client, link)
            if (client->charge > largest->charge)
                largest = client;
        evict(largest);
    }
}

void budget_charge(struct client *client)
{
    struct worker *worker = client->worker;
    uint64_t before = held_by(worker);
    size_t size = client->session.end == SESSION_DROPPED ? 0 : size_of(client);
    if (size == client->charge)
        return;
    set_charge(client, size);
    /* A small step of a small share is not worth a look at the other workers' counts. */
    uint64_t held = held_by(worker), budget = (uint64_t)worker->view->config->client_memory_bytes;
    if (held / WRITE_SIZE > before / WRITE_SIZE || held * worker->server->worker_count > budget)
        budget_enforce(worker);
}

/* ---- Descriptors ---- */

size_t budget_plan_descriptors(const struct config *config)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;

    size_t reserved = 128 + 16 * (size_t)config->threads;
    for (size_t i = 0; i < config->origin_count; i++)
        reserved += 3 * (size_t)config->origins[i].connections;
    return MIN(files.rlim_cur - MIN(reserved, files.rlim_cur / 2), MAX_CLIENTS);
}

bool budget_has_descriptor(const struct server *server)
{
    size_t used = sum_of(server, METRIC_passthrough_connections);
    for (size_t i = 0; i < server->worker_count; i++)
        used += server->workers[i]->client_count;
    return used < server->max_clients;
}
