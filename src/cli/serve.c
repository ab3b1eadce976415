/* `seawall serve`: starts the engine and the server, waits for a signal, and stops them. */
#include "cli/serve.h"

#include "server/server.h"

#include <malloc.h>
#include <unistd.h>

enum {
    MAPPED_BLOCK_SIZE = 128 << 10
};

sigset_t serve_hold_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

enum cli_status serve_run(struct config *config, const char *file, const sigset_t *signals,
                          void (*on_ready)(const struct config *config))
{
    /* Left to itself, malloc raises this, and each thread then keeps the most it has ever held. */
    mallopt(M_MMAP_THRESHOLD, MAPPED_BLOCK_SIZE);
    struct error error;
    struct logger logger;
    logger_init(&logger, STDERR_FILENO, config->log_format);
    struct log log = logger_log(&logger);
    struct engine *engine = engine_start(
        &(struct engine_options){.config = config, .log = log, .warms = file != NULL}, &error);
    if (!engine)
        return cli_fail("%s", error.message);
    struct server_options options = {
        .engine = engine, .config = config, .logger = &logger, .file = file};
    struct server *server = server_start(&options, &error);
    if (!server) {
        engine_stop(engine);
        return cli_fail("%s", error.message);
    }

    if (config->cache_count + config->aside_count + config->redis.hosts.count == 0)
        log_write(&log, LOG_LEVEL_WARNING, "%s defines no caches", config->file);
    log_write(&log, LOG_LEVEL_INFO, "Seawall " SEAWALL_VERSION " is ready");
    if (on_ready)
        on_ready(config);
    int received;
    while (sigwait(signals, &received) == 0 && received == SIGHUP && file)
        server_reload(server);
    log_write(&log, LOG_LEVEL_INFO, "stopping on SIG%s", sigabbrev_np(received));
    server_stop(server);
    engine_stop(engine);
    return CLI_OK;
}

static enum cli_status run(const struct cli_call *call)
{
    struct config *config = cli_load_config(call);
    if (!config)
        return CLI_FAILED;
    sigset_t signals = serve_hold_signals();
    return serve_run(config, config->file, &signals, NULL);
}

const struct cli_command cli_serve = {
    .name = "serve",
    .summary = "Run a node.",
    .details = "It starts even if its databases or Redis are down, and logs to standard error.\n"
               "On SIGHUP it applies the file again, all or nothing.\n"
               "On SIGTERM or SIGINT it answers the requests that it has, and exits with 0.",
    .flags = {CLI_FLAG_CONFIG},
    .run = run,
};
