#include "server/roster.h"

#include "base/clock.h"
#include "server/client.h"
#include "server/shared.h"
#include "server/worker.h"

#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ADDRESS_SIZE = 80
};

struct roster *roster_create(void)
{
    struct roster *roster = malloc(sizeof *roster);
    if (roster) {
        *roster = (struct roster){.lock = PTHREAD_MUTEX_INITIALIZER};
        list_init(&roster->clients);
    }
    return roster;
}

static struct roster *lock(const struct server *server)
{
    pthread_mutex_lock(&server->roster->lock);
    return server->roster;
}

static void unlock(struct roster *roster)
{
    pthread_mutex_unlock(&roster->lock);
}

void roster_add(struct client *client)
{
    struct roster *roster = lock(client->worker->server);
    list_append(&roster->clients, &client->roster_link);
    unlock(roster);
}

void roster_remove(struct client *client)
{
    struct roster *roster = lock(client->worker->server);
    list_remove(&client->roster_link);
    unlock(roster);
}

void roster_rename(struct client *client, struct blob **label, struct blob *name)
{
    struct blob *old = *label;
    struct roster *roster = lock(client->worker->server);
    *label = name;
    unlock(roster);
    blob_release(old);
}

static bool has_id(const struct client *client, struct text id)
{
    int64_t number;
    return text_to_integer(id, &number) && (uint64_t)number == client->id;
}

int64_t roster_find_redis_id(const struct server *server, struct text id, bool as_target)
{
    int64_t redis_id = 0;
    struct roster *roster = lock(server);
    LIST_EACH(client, &roster->clients, struct client, roster_link) {
        if (!has_id(client, id))
            continue;
        redis_id = client->session.traffic.redis_id;
        if (as_target && redis_id != 0)
            client->session.traffic.is_target = true;
    }
    unlock(roster);
    return redis_id;
}

static const char *address_of(const struct client *client, char text[ADDRESS_SIZE])
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[64], port[8];
    if (getpeername(client->channel.fd, (struct sockaddr *)&address, &size) != 0 ||
        address.ss_family == AF_UNIX ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return "local:0";
    snprintf(text, ADDRESS_SIZE, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return text;
}

/* Clients' parsers expect Redis's fields. What only another thread could read is shown as 0. */
static void write_line(struct buffer *lines, const struct client *client)
{
    const struct session *session = &client->session;
    buffer_printf(lines,
                  "id=%" PRIu64 " addr=%s fd=%d name=%s age=%" PRId64 " idle=0 flags=N db=%" PRId64
                  " sub=0 psub=0 multi=-1 qbuf=0 qbuf-free=0 argv-mem=0 obl=0 oll=0 omem=0"
                  " tot-mem=0 user=default resp=%d lib-name=%s lib-ver=%s\n",
                  client->id, address_of(client, (char[ADDRESS_SIZE]){0}), client->channel.fd,
                  blob_text(session->name).data, (clock_now_ms() - client->connected_ms) / 1000,
                  session->database, session->resp3 ? 3 : 2, blob_text(session->library_name).data,
                  blob_text(session->library_version).data);
}

static void reply_with(const struct call *call, struct buffer *lines)
{
    resp_write_verbatim(call->out, call->resp3, buffer_text(lines));
    call->out->failed |= lines->failed;
    buffer_free(lines);
}

void roster_describe(const struct call *call)
{
    struct buffer line = {0};
    write_line(&line, call->client);
    reply_with(call, &line);
}

void roster_list(const struct call *call)
{
    bool by_id = call->count > 3 && text_is(call->words[2], "ID");
    bool by_type = call->count == 4 && text_is(call->words[2], "TYPE");
    if (call->count > 2 && !by_id && !by_type) {
        call_fail(call, "ERR syntax error");
        return;
    }
    struct buffer lines = {0};
    struct roster *roster = lock(call->worker->server);
    LIST_EACH(client, &roster->clients, struct client, roster_link) {
        bool wanted = by_type ? text_is(call->words[3], "normal") : !by_id;
        for (size_t i = 3; by_id && i < call->count; i++)
            wanted |= has_id(client, call->words[i]);
        if (wanted)
            write_line(&lines, client);
    }
    unlock(roster);
    reply_with(call, &lines);
}

void roster_kill(const struct call *call)
{
    bool by_id = call->count == 4 && text_is(call->words[2], "ID");
    if (!by_id && call->count != 3 && !(call->count == 4 && text_is(call->words[2], "ADDR"))) {
        call_fail(call, "ERR syntax error: use CLIENT KILL %s", call->command->arguments);
        return;
    }
    struct text which = call->words[call->count - 1];
    int64_t count = 0;
    struct roster *roster = lock(call->worker->server);
    LIST_EACH(client, &roster->clients, struct client, roster_link)
        if (client != call->client &&
            (by_id ? has_id(client, which)
                   : text_is(which, address_of(client, (char[ADDRESS_SIZE]){0}))))
            count += shutdown(client->channel.fd, SHUT_RDWR) == 0;
    unlock(roster);
    if (call->count == 4)
        resp_write_integer(call->out, count);
    else if (count > 0)
        resp_write_status(call->out, "OK");
    else
        call_fail(call, "ERR No such client");
}
