#include "cli/drill/rig.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 60000,
    POLL_US = 5000,
    EXIT_NOT_FOUND = 127,
};

static bool choose_password(struct rig *rig, struct error *error)
{
    uint64_t bits[2];
    if (getentropy(bits, sizeof bits) != 0)
        return FAIL(error, "cannot make a password: %m");
    snprintf(rig->password, sizeof rig->password, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return true;
}

static bool choose_port(struct rig *rig, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool found = (fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
                  getsockname(fd, (struct sockaddr *)&address, &size) == 0) ||
                 FAIL(error, "cannot find a free port on 127.0.0.1: %m");
    if (fd >= 0)
        close(fd);
    rig->port = ntohs(address.sin_port);
    return found;
}

bool rig_connect(const struct rig *rig, struct node_link *link, struct error *error)
{
    struct address address = {.host = "127.0.0.1", .port = rig->port};
    struct config where = {.listen = {&address, 1}, .password = rig->password};
    return node_link_open(link, &where, error);
}

/* ---- Redis ---- */

/* In the child. Redis dies with the drill, and a Ctrl-C reaches only the drill. */
static _Noreturn void become_redis(const char *folder, int settings)
{
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || setpgid(0, 0) != 0 || chdir(folder) != 0 ||
        dup2(settings, STDIN_FILENO) < 0 || dup2(nowhere, STDOUT_FILENO) < 0)
        _exit(EXIT_FAILURE);
    execlp("redis-server", "redis-server", "-", NULL);
    execlp("valkey-server", "valkey-server", "-", NULL);
    _exit(EXIT_NOT_FOUND);
}

/* Its settings go through a pipe, where other users cannot see the password. */
static bool spawn_redis(struct rig *rig, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(error, "cannot start Redis: %m");
    dprintf(ends[1], "bind 127.0.0.1\nport %u\nrequirepass %s\nsave \"\"\n", rig->port,
            rig->password);
    close(ends[1]);
    pid_t child = fork();
    if (child == 0)
        become_redis(rig->sandbox->folder, ends[0]);
    bool spawned = child > 0 || FAIL(error, "cannot start Redis: %m");
    rig->redis = MAX(child, 0);
    close(ends[0]);
    return spawned;
}

static bool redis_lives(struct rig *rig, struct error *error)
{
    int status = 0;
    if (waitpid(rig->redis, &status, WNOHANG) == 0)
        return true;
    rig->redis = 0;
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND)
        return FAIL(error,
                    "the drill starts a Redis of its own, and finds neither redis-server nor "
                    "valkey-server on the PATH; on Debian, install the package redis-server");
    return FAIL(error, "the drill's own Redis stopped as soon as it had started");
}

void rig_kill_redis(struct rig *rig)
{
    if (rig->redis) {
        kill(rig->redis, SIGKILL);
        waitpid(rig->redis, NULL, 0);
    }
    rig->redis = 0;
}

/* Waits until the server that clients use has `sign` in its INFO. */
static bool await_info(struct rig *rig, const char *sign, struct error *error)
{
    int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;
    while (redis_lives(rig, error)) {
        struct node_link link;
        struct text words[] = {TEXT("INFO"), TEXT("all")}, info;
        bool ready = rig_connect(rig, &link, error) &&
                     node_link_call(&link, words, COUNT_OF(words), &info, error) &&
                     memmem(info.data, info.size, sign, strlen(sign));
        node_link_close(&link);
        if (ready)
            return true;
        if (clock_now_ms() > deadline_ms || sandbox_is_interrupted(rig->sandbox))
            return FAIL(error, "the drill's own server never showed %s", sign);
        usleep(POLL_US);
    }
    return false;
}

/* ---- The node ---- */

static void load(void *database, struct batch *batch)
{
    int64_t ids[BATCH_MAX_KEYS] = {0}, stocks[BATCH_MAX_KEYS];
    for (size_t i = 0; i < batch->count; i++)
        ids[i] = strtoll(batch->loads[i].key.data + strlen(RIG_KEY_PREFIX), NULL, 10);
    database_query(database, ids, batch->count, stocks);
    batch->status = BATCH_DONE;
    for (size_t i = 0; i < batch->count; i++) {
        struct load *row = &batch->loads[i];
        if (stocks[i] == STOCK_FAILED) {
            batch->status = BATCH_UNREACHABLE;
            error_set(&batch->error, "the database is down");
        } else if (stocks[i] != STOCK_ABSENT) {
            row->value = blob_printf("%" PRId64, stocks[i]);
            row->status = row->value ? LOAD_FOUND : LOAD_FAILED;
        }
    }
}

/* Only a filter's scan uses the origin `shop`, and it has ended before anything is counted. */
static struct config *make_config(const struct rig *rig, uint16_t redis_port, struct error *error)
{
    struct buffer yaml = {0}, file = {0};
    buffer_printf(&yaml,
                  "listen: %u\nhttp: off\nstate_dir: state-%s\n"
                  "password: '%s'\nredis: redis://:%s@127.0.0.1:%u\n"
                  "origins:\n"
                  "  shop: {url: 'sqlite:shop.db', timeout: 1m}\n"
                  "  database: {url: 'loader:', connections: %d}\n"
                  "caches:\n"
                  "  product:\n"
                  "    key: " RIG_KEY_PREFIX "{id}\n"
                  "    params: {id: int}\n"
                  "    origin: database\n"
                  "    ttl: %" PRId64 "ms\n"
                  "    %s\n",
                  rig->port, rig->scenario->name, rig->password, rig->password, redis_port,
                  SCENARIO_CONNECTIONS, rig->scenario->ttl_ms, rig->scenario->options);
    buffer_printf(&file, "%s/seawall.yaml", rig->sandbox->folder);
    struct config_source source = {buffer_string(&file), buffer_string(&yaml), .has_loader = true};
    error_set(error, "out of memory");
    struct config *config = source.file && source.yaml ? config_load(&source, error) : NULL;
    buffer_free(&yaml);
    buffer_free(&file);
    return config;
}

static bool start_node(struct rig *rig, struct error *error)
{
    uint16_t redis_port = rig->port;
    struct config *config = choose_port(rig, error) ? make_config(rig, redis_port, error) : NULL;
    if (!config)
        return false;
    rig->loader = (struct origin_loader){load, rig->database, BATCH_MAX_KEYS};
    logger_init(&rig->logger, -1, config->log_format);
    rig->engine =
        engine_start(&(struct engine_options){.config = config, .loader = &rig->loader}, error);
    if (rig->engine)
        rig->server = server_start(
            &(struct server_options){rig->engine, config, .logger = &rig->logger}, error);
    return rig->server &&
           (!rig->scenario->awaits_filter || await_info(rig, "filter_complete=1", error));
}

bool rig_start(struct rig *rig, enum side side, struct error *error)
{
    return choose_password(rig, error) && choose_port(rig, error) && spawn_redis(rig, error) &&
           await_info(rig, "loading:0", error) && (side == SIDE_PLAIN || start_node(rig, error));
}

void rig_stop(struct rig *rig)
{
    if (rig->server)
        server_stop(rig->server);
    if (rig->engine)
        engine_stop(rig->engine);
    rig_kill_redis(rig);
}
