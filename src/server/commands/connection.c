/* The commands that concern one connection: what clients send when they connect and leave. */
#include "server/commands/commands.h"

#include "server/client.h"
#include "server/shared.h"
#include "server/worker.h"

static void say_ok(const struct call *call)
{
    resp_write_status(call->out, "OK");
}

/* Each of these two replies with an error if it returns false. */

static bool log_in(const struct call *call, struct text user, struct text password)
{
    if (password_accepts(&call->worker->view->password, password) &&
        text_equal(user, TEXT("default"))) {
        call->client->session.authenticated = true;
        return true;
    }
    tally_add(&call->worker->tally, METRIC_acl_access_denied_auth, 1);
    call_fail(call, "WRONGPASS invalid username-password pair or user is disabled.");
    return false;
}

static bool set_label(const struct call *call, struct blob **label, struct text text)
{
    call->client->session.identity = 0;
    bool plain = text.size <= MAX_NAME_SIZE;
    for (size_t i = 0; plain && i < text.size; i++)
        plain = text.data[i] >= '!' && text.data[i] <= '~';
    if (!plain) {
        call_fail(call, "ERR a name is at most %d ASCII characters, with no spaces or line breaks",
                  MAX_NAME_SIZE);
        return false;
    }
    struct blob *copy = text.size > 0 ? blob_copy(text) : NULL;
    if (text.size > 0 && !copy) {
        call_fail_memory(call);
        return false;
    }
    roster_rename(call->client, label, copy);
    return true;
}

static void authenticate(const struct call *call)
{
    if (call->count > 3)
        call_fail_arity(call);
    else if (call->count == 2 && !call->worker->view->password.required)
        call_fail(call, "ERR AUTH <password> called without any password configured for the "
                        "default user. Are you sure your configuration is correct?");
    else if (log_in(call, call->count == 3 ? call->words[1] : TEXT("default"),
                    call->words[call->count - 1]))
        say_ok(call);
}

static void write_greeting(struct buffer *out, const struct client *client)
{
    resp_write_map(out, client->session.resp3, 7);
    resp_write_string(out, "server");
    resp_write_string(out, "redis");
    resp_write_string(out, "version");
    resp_write_string(out, proxy_redis_version(client->worker->proxy));
    resp_write_string(out, "proto");
    resp_write_integer(out, client->session.resp3 ? 3 : 2);
    resp_write_string(out, "id");
    resp_write_integer(out, (int64_t)client->id);
    resp_write_string(out, "mode");
    resp_write_string(out, "standalone");
    resp_write_string(out, "role");
    resp_write_string(out, "master");
    resp_write_string(out, "modules");
    resp_write_array(out, 0);
}

static void hello(const struct call *call)
{
    struct session *session = &call->client->session;
    int64_t version = session->resp3 ? 3 : 2;
    if (call->count > 1 &&
        (!text_to_integer(call->words[1], &version) || version < 2 || version > 3)) {
        call_fail(call, "NOPROTO unsupported protocol version");
        return;
    }
    const struct text *credentials = NULL, *name = NULL;
    for (size_t i = 2; i < call->count; i++) {
        if (text_is(call->words[i], "AUTH") && i + 2 < call->count) {
            credentials = &call->words[i + 1];
            i += 2;
        } else if (text_is(call->words[i], "SETNAME") && i + 1 < call->count) {
            name = &call->words[++i];
        } else {
            /* The word is not shown: it may be a misplaced password. */
            call_fail(call, "ERR Syntax error in HELLO: use HELLO %s", call->command->arguments);
            return;
        }
    }
    if (credentials && !log_in(call, credentials[0], credentials[1]))
        return;
    if (!session->authenticated) {
        call_fail(call, "NOAUTH Authentication required: send AUTH first, or HELLO with AUTH.");
    } else if (!name || set_label(call, &session->name, *name)) {
        session->resp3 = version == 3;
        write_greeting(call->out, call->client);
    }
}

static void echo(const struct call *call)
{
    resp_write_bulk(call->out, call->words[1]);
}

static void ping(const struct call *call)
{
    if (call->count > 2)
        call_fail_arity(call);
    else if (call->count == 2)
        echo(call);
    else
        resp_write_status(call->out, "PONG");
}

static void select_database(const struct call *call)
{
    int64_t index;
    if (!text_to_integer(call->words[1], &index)) {
        call_fail(call, "ERR value is not an integer or out of range");
    } else if (index < 0 || index >= DATABASE_COUNT) {
        call_fail(call, "ERR DB index is out of range");
    } else {
        call->client->session.database = index;
        say_ok(call);
    }
}

static void reset(const struct call *call)
{
    session_reset(call->client);
    resp_write_status(call->out, "RESET");
}

static void quit(const struct call *call)
{
    call->client->session.end = SESSION_QUIT;
    say_ok(call);
}

/* ---- CLIENT ---- */

static void get_id(const struct call *call)
{
    resp_write_integer(call->out, (int64_t)call->client->id);
}

static void get_name(const struct call *call)
{
    const struct blob *name = call->client->session.name;
    if (name)
        resp_write_bulk(call->out, blob_text(name));
    else
        resp_write_nil(call->out, call->resp3);
}

static void set_name(const struct call *call)
{
    if (set_label(call, &call->client->session.name, call->words[2]))
        say_ok(call);
}

static void set_library(const struct call *call)
{
    struct session *session = &call->client->session;
    bool is_name = text_is(call->words[2], "LIB-NAME");
    if (!is_name && !text_is(call->words[2], "LIB-VER"))
        call_fail(call, "ERR Unrecognized option '%s'", TEXT_SHOW(call->words[2]));
    else if (set_label(call, is_name ? &session->library_name : &session->library_version,
                       call->words[3]))
        say_ok(call);
}

static void set_silence(const struct call *call)
{
    enum silence *silence = &call->client->session.silence;
    if (spool_size(&call->client->session.replay) > 0) {
        call_fail(call, "ERR Command not allowed inside a transaction");
    } else if (text_is(call->words[2], "ON")) {
        *silence = SILENCE_NONE;
        say_ok(call);
    } else if (text_is(call->words[2], "OFF")) {
        *silence = SILENCE_ALL;
    } else if (text_is(call->words[2], "SKIP")) {
        *silence = *silence == SILENCE_ALL ? SILENCE_ALL : SILENCE_NEXT;
    } else if (*silence == SILENCE_NONE) {
        call_fail(call, "ERR syntax error");
    }
}

static const struct command client_commands[] = {
    {"CLIENT ID", get_id, 2, 0, KEYS_NONE, "", .summary = "The connection's number."},
    {"CLIENT GETNAME", get_name, 2, 0, KEYS_NONE, "", .summary = "The connection's name, or nil."},
    {"CLIENT SETNAME", set_name, 3, 0, KEYS_NONE, "name", .summary = "Names the connection."},
    {"CLIENT SETINFO", set_library, 4, 0, KEYS_NONE, "attribute value",
     .summary = "Records the client library's `LIB-NAME` or `LIB-VER`."},
    {"CLIENT INFO", roster_describe, 2, 0, KEYS_NONE, "",
     .summary = "One line about the connection."},
    {"CLIENT LIST", roster_list, -2, 0, KEYS_NONE, "[ID number ...]",
     .summary = "The same line about each of this node's clients."},
    {"CLIENT KILL", roster_kill, -3, 0, KEYS_NONE, "ID number|ADDR host:port",
     .summary = "Closes another of this node's clients."},
    {"CLIENT REPLY", set_silence, 3, COMMAND_HEARD, KEYS_NONE, "ON|OFF|SKIP",
     .summary = "Turns replies on or off, or skips the next."},
    {0},
};

const struct command connection_commands[] = {
    {"AUTH", authenticate, -2, COMMAND_NO_AUTH, KEYS_NONE, "[user] password",
     .summary = "Gives the node's `password`. The only user is `default`."},
    {"HELLO", hello, -1, COMMAND_NO_AUTH, KEYS_NONE,
     "[version [AUTH user password] [SETNAME name]]",
     .summary = "Chooses RESP2 or RESP3, and describes the server."},
    {"PING", ping, -1, 0, KEYS_NONE, "[message]", .summary = "`PONG`, or the message."},
    {"ECHO", echo, 2, 0, KEYS_NONE, "message", .summary = "The message."},
    {"SELECT", select_database, 2, 0, KEYS_NONE, "index",
     .summary = "Chooses a database index among Redis's, or from 0 to 15. Caches are the same in "
                "all of them."},
    {"CLIENT", call_fail_arity, 1, 0, KEYS_NONE, "", .subcommands = client_commands},
    {"RESET", reset, 1, COMMAND_HEARD | COMMAND_NO_AUTH | COMMAND_NOT_QUEUED, KEYS_NONE, "",
     .summary = "Puts the connection back as it was when it opened."},
    {"QUIT", quit, -1, COMMAND_NO_AUTH | COMMAND_NOT_QUEUED, KEYS_NONE, "",
     .summary = "Closes the connection once the earlier replies are sent."},
    {0},
};
