/*
 * The real tier, on the throwaway servers at the URL in SEAWALL_CONTRACT_REDIS. It flushes them and
 * needs their DEBUG command. tests/e2e/test_contract.py starts them.
 */
#include "contract/contract.h"
#include "redis/command.h"
#include "redis/tier.h"
#include "redis/topology.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct executor {
    struct config *config;
    struct event_base *base;
    struct tier *tier;
    bool finished;
    /* A second set of connections, to administer the servers. */
    struct redis_settings settings;
    struct topology *topology;
    struct exchange command;
};

static void print_warning(void *context, enum log_level level, const char *line)
{
    (void)context;
    if (level > LOG_LEVEL_INFO)
        fprintf(stderr, "%s\n", line);
}

static const struct log warnings = {print_warning, NULL};

static void ignore(void *context)
{
    (void)context;
}

static void finish(void *context)
{
    ((struct executor *)context)->finished = true;
}

static void on_done(void *context, struct list *ops)
{
    (void)ops;
    finish(context);
}

static void on_command(struct exchange *exchange, struct text reply)
{
    assert_text(reply, "+OK\r\n");
    finish(CONTAINER_OF(exchange, struct executor, command));
}

static void await_finish(struct executor *executor)
{
    for (executor->finished = false; !executor->finished;)
        event_base_loop(executor->base, EVLOOP_ONCE);
}

static void connect_tier(struct executor *executor)
{
    struct error error;
    tier_destroy(executor->tier);
    executor->tier =
        tier_create(executor->base, executor->config, &warnings, on_done, executor, &error);
    if (!executor->tier)
        fail_msg("%s", error.message);
    tier_on_settled(executor->tier, finish);
    await_finish(executor);
}

struct executor *executor_open(void)
{
    const char *url = getenv("SEAWALL_CONTRACT_REDIS");
    assert_non_null(url);
    struct executor *executor = calloc(1, sizeof *executor);
    struct blob *yaml = blob_printf("redis: %s\nredis_timeout: 20s\n", url);
    struct error error;
    executor->config = config_load(&(struct config_source){"contract", .yaml = yaml->data}, &error);
    blob_release(yaml);
    if (!executor->config || !redis_settings_init(&executor->settings, executor->config, &error))
        fail_msg("%s", error.message);
    executor->base = event_base_new();
    executor->topology =
        topology_create(executor->base, &executor->settings, &warnings, ignore, NULL);
    while (!topology_is_settled(executor->topology))
        event_base_loop(executor->base, EVLOOP_ONCE);
    connect_tier(executor);
    return executor;
}

void executor_close(struct executor *executor)
{
    tier_destroy(executor->tier);
    topology_destroy(executor->topology);
    redis_settings_free(&executor->settings);
    event_base_free(executor->base);
    config_free(executor->config);
    free(executor);
}

void executor_run(struct executor *executor, struct shared_op *op)
{
    struct list ops;
    list_init(&ops);
    list_append(&ops, &op->link);
    tier_submit(executor->tier, &ops);
    await_finish(executor);
}

void executor_pass(struct executor *executor, int64_t duration_ms)
{
    (void)executor;
    usleep((useconds_t)duration_ms * 1000);
}

static void tell_primaries(struct executor *executor, const char *command, const char *argument)
{
    for (struct peer *peer = NULL; (peer = topology_next_primary(executor->topology, peer));) {
        assert_true(peer->established);
        executor->command = (struct exchange){on_command, .replies = 1};
        REDIS_WRITE(pipeline_output(peer->pipeline), command, argument);
        pipeline_send(peer->pipeline, &executor->command);
        await_finish(executor);
    }
}

void executor_flush(struct executor *executor)
{
    tell_primaries(executor, "FLUSHALL", "SYNC");
}

void executor_change_identity(struct executor *executor)
{
    tell_primaries(executor, "DEBUG", "CHANGE-REPL-ID");
    connect_tier(executor); /* a real change ends the connections too */
}

bool executor_is_clustered(const struct executor *executor)
{
    return topology_is_clustered(executor->topology);
}
