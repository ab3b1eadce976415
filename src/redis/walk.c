#include "redis/walk.h"

#include "base/clock.h"
#include "redis/command.h"
#include "redis/slot.h"
#include "redis/topology.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PAGE_KEYS = 500,
    PATIENCE_MS = 10000,
};

struct walk {
    const struct walk_options *options;
    struct error *error;
    struct redis_settings settings;
    struct event_base *base;
    struct topology *topology;
    struct error trouble; /* the topology's last */

    struct endpoint server;
    int64_t database;
    struct exchange exchange;
    struct buffer commands, *answers;
    unsigned command_count;
    bool is_waiting, is_answered;
    int64_t waited_us;

    struct buffer page, facts, types, suspects;
};

static void note_trouble(void *context, enum log_level level, const char *line)
{
    if (level != LOG_LEVEL_INFO)
        error_set(&((struct walk *)context)->trouble, "%s", line);
}

static void ignore_change(void *context)
{
    (void)context;
}

/* ---- Asking ---- */

static void ask_about(struct walk *walk, const char *name, struct text key)
{
    resp_write_array(&walk->commands, 2);
    resp_write_string(&walk->commands, name);
    resp_write_bulk(&walk->commands, key);
    walk->command_count++;
}

/* Unlike the commands that give a length, this leaves the key's idle time alone. */
static void ask_memory(struct walk *walk, struct text key)
{
    buffer_append(&walk->commands, TEXT("*5\r\n$6\r\nMEMORY\r\n$5\r\nUSAGE\r\n"));
    resp_write_bulk(&walk->commands, key);
    buffer_append(&walk->commands, TEXT("$7\r\nSAMPLES\r\n$3\r\n128\r\n"));
    walk->command_count++;
}

static void on_answer(struct exchange *exchange, struct text replies)
{
    struct walk *walk = CONTAINER_OF(exchange, struct walk, exchange);
    walk->is_waiting = false;
    walk->is_answered = replies.data != NULL;
    buffer_append(walk->answers, replies);
}

static bool fail(struct walk *walk, const char *cause)
{
    return FAIL(walk->error, "cannot scan Redis at %s:%u: %s", walk->server.host, walk->server.port,
                cause);
}

/* Sends the commands that have been written, and waits for their replies. */
static bool exchange(struct walk *walk, struct buffer *answers)
{
    buffer_clear(answers);
    if (walk->command_count == 0)
        return true;
    struct peer *peer = topology_next_primary(walk->topology, NULL);
    while (peer && !endpoint_equal(&peer->endpoint, &walk->server))
        peer = topology_next_primary(walk->topology, peer);
    if (!peer || peer->state == PEER_DOWN || !peer->established)
        return fail(walk, peer ? peer->cause.message : "it is no longer a primary");
    if (walk->commands.failed)
        return fail(walk, "out of memory");

    buffer_append(pipeline_output(peer->pipeline), buffer_text(&walk->commands));
    walk->exchange = (struct exchange){on_answer, walk->command_count, .patience_ms = PATIENCE_MS};
    walk->answers = answers;
    walk->is_waiting = true;
    walk->command_count = 0;
    buffer_clear(&walk->commands);
    int64_t start_us = clock_now_us();
    pipeline_send(peer->pipeline, &walk->exchange);
    while (walk->is_waiting)
        event_base_loop(walk->base, EVLOOP_ONCE);
    walk->waited_us += clock_now_us() - start_us;
    if (!walk->is_answered)
        return fail(walk, "the connection was lost");
    return !answers->failed || fail(walk, "out of memory");
}

/* ---- One page ---- */

/* The command that gives the length of a type, or NULL. */
static const char *length_command(struct text type)
{
    static const char *const commands[][2] = {{"string", "STRLEN"}, {"hash", "HLEN"},
                                              {"list", "LLEN"},     {"set", "SCARD"},
                                              {"zset", "ZCARD"},    {"stream", "XLEN"}};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_is(type, commands[i][0]))
            return commands[i][1];
    return NULL;
}

/* Visits the keys that may be large, once it knows their types and lengths. */
static bool visit_suspects(struct walk *walk)
{
    if (walk->suspects.failed)
        return fail(walk, "out of memory");
    struct walked_key *keys = (void *)walk->suspects.data;
    size_t count = walk->suspects.size / sizeof *keys;
    for (size_t i = 0; i < count; i++)
        ask_about(walk, "TYPE", keys[i].name);
    if (!exchange(walk, &walk->types))
        return false;
    struct text rest = buffer_text(&walk->types);
    for (size_t i = 0; i < count; i++) {
        struct reply type = reply_next(&rest);
        if (reply_is_error(type, "NOPERM"))
            return fail(walk, REDIS_ERROR_SHOW(type));
        if (type.type == '+' && !text_is(type.text, "none"))
            keys[i].type = type.text;
        if (length_command(keys[i].type))
            ask_about(walk, length_command(keys[i].type), keys[i].name);
    }
    if (!exchange(walk, &walk->facts))
        return false;
    rest = buffer_text(&walk->facts);
    for (size_t i = 0; i < count; i++) {
        int64_t *length = text_is(keys[i].type, "string") ? &keys[i].bytes : &keys[i].elements;
        struct reply reply = length_command(keys[i].type) ? reply_next(&rest) : (struct reply){0};
        if (reply.type == ':')
            *length = reply.number;
        walk->options->visit(walk->options->context, &keys[i]);
    }
    return true;
}

static bool visit_page(struct walk *walk, struct text names)
{
    const struct walk_options *options = walk->options;
    struct text rest = names;
    for (struct reply name; (name = reply_next(&rest)).type;) {
        if (options->reads_ttl)
            ask_about(walk, "PTTL", name.text);
        if (options->measured_bytes)
            ask_memory(walk, name.text);
    }
    if (!exchange(walk, &walk->facts))
        return false;

    buffer_clear(&walk->suspects);
    struct text facts = buffer_text(&walk->facts);
    for (struct reply name; (name = reply_next(&names)).type;) {
        struct reply ttl = options->reads_ttl ? reply_next(&facts) : (struct reply){0};
        struct reply memory = options->measured_bytes ? reply_next(&facts) : (struct reply){0};
        if (ttl.number == -2 || memory.type == '_' || reply_is_error(ttl, "MOVED") ||
            reply_is_error(ttl, "ASK"))
            continue; /* it has gone */
        if (ttl.type == '-')
            return fail(walk, REDIS_ERROR_SHOW(ttl));
        struct walked_key key = {name.text, walk->database,
                                 ttl.number < 0 ? TIME_NEVER : MIN(ttl.number, TIME_NEVER),
                                 TEXT(""), .bytes = memory.type == ':' ? memory.number : 0};
        /* Where MEMORY is not allowed, any key may be large. */
        if (memory.type == '-' || (memory.type && key.bytes >= options->measured_bytes))
            buffer_append(&walk->suspects, (struct text){(const char *)&key, sizeof key});
        else
            options->visit(options->context, &key);
    }
    return visit_suspects(walk);
}

static void rest_after(struct walk *walk, int64_t key_count, int64_t start_us)
{
    int64_t rate = walk->options->keys_per_second, took_us = clock_now_us() - start_us;
    int64_t rest_us = MAX(2 * walk->waited_us, rate ? key_count * 1000000 / rate : 0) - took_us;
    walk->waited_us = 0;
    if (rest_us > 0 && event_base_loopexit(walk->base, &(struct timeval){rest_us / 1000000,
                                                                         rest_us % 1000000}) == 0)
        event_base_dispatch(walk->base);
}

/* ---- Databases and servers ---- */

static bool walk_database(struct walk *walk)
{
    char cursor[32] = "0", count[16];
    int64_t rate = walk->options->keys_per_second;
    snprintf(count, sizeof count, "%d", (int)(rate ? CLAMP(rate / 10, 1, PAGE_KEYS) : PAGE_KEYS));
    do {
        int64_t start_us = clock_now_us();
        bool selects = walk->database != 0 || walk->settings.database != 0;
        if (selects)
            redis_write_select(&walk->commands, walk->database);
        REDIS_WRITE(&walk->commands, "SCAN", cursor, "COUNT", count);
        walk->command_count = 1U + selects;
        if (!exchange(walk, &walk->page))
            return false;
        struct text rest = buffer_text(&walk->page);
        struct reply head = reply_next(&rest);
        if (selects && head.type != '-')
            head = reply_next(&rest);
        if (head.type != '*')
            return fail(walk, REDIS_ERROR_SHOW(head));
        struct text next = reply_next(&rest).text;
        snprintf(cursor, sizeof cursor, "%.*s", (int)next.size, next.data);
        int64_t key_count = reply_next(&rest).number;
        if (!visit_page(walk, rest))
            return false;
        rest_after(walk, key_count, start_us);
    } while (strcmp(cursor, "0") != 0);
    return true;
}

static bool walk_server(struct walk *walk)
{
    struct buffer info = {0};
    REDIS_WRITE(&walk->commands, "INFO", "keyspace");
    walk->command_count = 1;
    bool ok = exchange(walk, &info) && (buffer_string(&info) || fail(walk, "out of memory"));
    /* INFO lists the databases in order, so the walk never has to go back to the first. */
    for (const char *line = info.data; ok && (line = strstr(line, "\ndb")); line++) {
        walk->database = strtol(line + 3, NULL, 10);
        ok = walk_database(walk);
    }
    buffer_free(&info);
    return ok;
}

static bool walk_servers(struct walk *walk)
{
    while (!topology_is_settled(walk->topology))
        event_base_loop(walk->base, EVLOOP_ONCE);
    int64_t now_ms = clock_now_ms();
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
        if (topology_route(walk->topology, slot, now_ms).state == PEER_DOWN)
            return FAIL(walk->error, "cannot scan: %s", walk->trouble.message);

    /* Peers come and go while the loop runs. */
    struct buffer servers = {0};
    for (struct peer *peer = NULL; (peer = topology_next_primary(walk->topology, peer));)
        buffer_append(&servers, (struct text){(const char *)&peer->endpoint, sizeof walk->server});
    bool ok = !servers.failed || FAIL(walk->error, "out of memory");
    for (size_t at = 0; ok && at < servers.size; at += sizeof walk->server) {
        memcpy(&walk->server, servers.data + at, sizeof walk->server);
        ok = walk_server(walk);
    }
    buffer_free(&servers);
    return ok;
}

bool redis_walk(const struct config *config, const struct walk_options *options,
                struct error *error)
{
    struct walk walk = {.options = options, .error = error};
    struct log log = {note_trouble, &walk};
    error_set(&walk.trouble, "some of Redis's slots have no primary");
    bool ok = redis_settings_init(&walk.settings, config, error);
    struct event_config *precise = event_config_new();
    if (ok && precise && event_config_set_flag(precise, EVENT_BASE_FLAG_PRECISE_TIMER) == 0 &&
        (walk.base = event_base_new_with_config(precise)))
        walk.topology = topology_create(walk.base, &walk.settings, &log, ignore_change, NULL);
    ok = ok && (walk.topology || FAIL(error, "cannot scan: %m")) && walk_servers(&walk);

    topology_destroy(walk.topology);
    if (walk.base)
        event_base_free(walk.base);
    if (precise)
        event_config_free(precise);
    buffer_free(&walk.commands);
    buffer_free(&walk.page);
    buffer_free(&walk.facts);
    buffer_free(&walk.types);
    buffer_free(&walk.suspects);
    redis_settings_free(&walk.settings);
    return ok;
}
