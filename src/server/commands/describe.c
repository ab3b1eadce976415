/* The commands by which tools learn about the server: COMMAND and CONFIG GET, and INFO's row. */
#include "server/commands/commands.h"

#include "server/shared.h"
#include "server/worker.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

typedef void command_writer(const struct call *call, const char *group,
                            const struct command *command);

static size_t count_of(const struct command *commands)
{
    size_t count = 0;
    while (commands && commands[count].name)
        count++;
    return count;
}

static bool is_asked_for(const struct call *call, const struct command *command)
{
    for (size_t i = 2; i < call->count; i++)
        if (text_is(call->words[i], command->name))
            return true;
    return call->count <= 2;
}

/* Counts the commands that the call names, or all if it names none. `write` may be NULL. */
static size_t write_asked(const struct call *call, command_writer *write)
{
    size_t count = 0;
    for (const struct command_group *group = command_groups; group->name; group++) {
        for (const struct command *command = group->commands; command->name; command++) {
            if (!is_asked_for(call, command))
                continue;
            count++;
            if (write)
                write(call, group->name, command);
        }
    }
    return count;
}

/* ---- COMMAND INFO ---- */

static void write_flags(const struct call *call, unsigned flags)
{
    static const struct {
        unsigned flag;
        const char *name;
    } names[] = {
        {COMMAND_READS, "readonly"}, {COMMAND_INVALIDATES, "write"}, {COMMAND_NO_AUTH, "no_auth"}};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        count += (flags & names[i].flag) != 0;
    resp_write_set(call->out, call->resp3, count);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (flags & names[i].flag)
            resp_write_status(call->out, names[i].name);
}

/* Writes a command's entry, up to where those of its subcommands go. */
static void write_own_info(const struct call *call, const struct command *command)
{
    struct buffer *out = call->out;
    bool has_keys = command->keys != KEYS_NONE;
    int parent_arity = command->summary ? -1 : -2;
    resp_write_array(out, 10);
    resp_write_string(out, COMMAND_LABEL(command));
    resp_write_integer(out, command->subcommands ? parent_arity : command->arity);
    write_flags(call, command->flags);
    resp_write_integer(out, has_keys);
    resp_write_integer(out, command->keys == KEYS_ALL ? -1 : has_keys);
    resp_write_integer(out, has_keys);
    for (int i = 0; i < 3; i++) /* access categories, tips and key specifications */
        resp_write_set(out, call->resp3, 0);
    resp_write_array(out, count_of(command->subcommands));
}

static void write_info(const struct call *call, const char *group, const struct command *command)
{
    (void)group;
    write_own_info(call, command);
    for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
        write_own_info(call, sub);
}

static void list_info(const struct call *call)
{
    if (call->count <= 2) {
        resp_write_array(call->out, write_asked(call, NULL));
        write_asked(call, write_info);
        return;
    }
    size_t start = call->out->size;
    resp_write_array(call->out, call->count - 2);
    for (size_t i = 2; i < call->count; i++) {
        const struct command *command =
            command_find(&call->worker->server->commands, &call->words[i], 1);
        if (command)
            write_info(call, NULL, command);
        else
            resp_write_nil(call->out, call->resp3);
        if (call_refuse_oversize(call, start))
            return;
    }
}

static void count_commands(const struct call *call)
{
    resp_write_integer(call->out, (int64_t)write_asked(call, NULL));
}

/* ---- COMMAND DOCS ---- */

static void write_own_docs(const struct call *call, const char *group,
                           const struct command *command)
{
    struct buffer *out = call->out;
    bool has_arguments = command->arguments[0] != '\0';
    resp_write_string(out, COMMAND_LABEL(command));
    resp_write_map(out, call->resp3, 2U + has_arguments + (command->subcommands != NULL));
    resp_write_string(out, "summary");
    resp_write_string(out, command->summary ? command->summary : "See its subcommands.");
    resp_write_string(out, "group");
    resp_write_string(out, group);
    if (has_arguments) {
        /* One argument that spells them all is enough for redis-cli's hints. */
        resp_write_string(out, "arguments");
        resp_write_array(out, 1);
        resp_write_map(out, call->resp3, 2);
        resp_write_string(out, "name");
        resp_write_string(out, command->arguments);
        resp_write_string(out, "type");
        resp_write_string(out, "string");
    }
}

static void write_docs(const struct call *call, const char *group, const struct command *command)
{
    write_own_docs(call, group, command);
    if (!command->subcommands)
        return;
    resp_write_string(call->out, "subcommands");
    resp_write_map(call->out, call->resp3, count_of(command->subcommands));
    for (const struct command *sub = command->subcommands; sub->name; sub++)
        write_own_docs(call, group, sub);
}

static void list_docs(const struct call *call)
{
    resp_write_map(call->out, call->resp3, write_asked(call, NULL));
    write_asked(call, write_docs);
}

/* ---- CONFIG GET ---- */

static bool matches_any(const struct call *call, const char *name)
{
    char pattern[64];
    for (size_t i = 2; i < call->count; i++) {
        struct text word = call->words[i];
        if (word.size >= sizeof pattern)
            continue;
        snprintf(pattern, sizeof pattern, "%.*s", (int)word.size, word.data);
        if (fnmatch(pattern, name, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static void get_settings(const struct call *call)
{
    const struct server *server = call->worker->server;
    const struct {
        const char *name, *text;
        int64_t number; /* if there is no text */
    } settings[] = {
        {"appendonly", .text = "no"},
        {"save", .text = ""},
        {"databases", .number = DATABASE_COUNT},
        {"maxclients", .number = (int64_t)server->max_clients},
        {"maxmemory", .number = server->config->memory_bytes},
        {"timeout", .number = 0},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        count += matches_any(call, settings[i].name);
    resp_write_map(call->out, call->resp3, count);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!matches_any(call, settings[i].name))
            continue;
        char digits[RESP_HEAD_SIZE];
        snprintf(digits, sizeof digits, "%" PRId64, settings[i].number);
        resp_write_string(call->out, settings[i].name);
        resp_write_string(call->out, settings[i].text ? settings[i].text : digits);
    }
}

static void get_role(const struct call *call)
{
    resp_write_array(call->out, 3);
    resp_write_string(call->out, "master");
    resp_write_integer(call->out, 0);
    resp_write_array(call->out, 0);
}

static const struct command command_commands[] = {
    {"COMMAND COUNT", count_commands, 2, 0, KEYS_NONE, "",
     .summary = "How many commands there are."},
    {"COMMAND DOCS", list_docs, -2, 0, KEYS_NONE, "[name ...]",
     .summary = "The summary of the named commands, or of all."},
    {"COMMAND INFO", list_info, -2, 0, KEYS_NONE, "[name ...]",
     .summary = "Like `COMMAND`, for the named commands."},
    {0},
};

static const struct command config_commands[] = {
    {"CONFIG GET", get_settings, -3, 0, KEYS_NONE, "pattern [pattern ...]",
     .summary = "The few Redis settings that tools ask for, such as `save` and `maxmemory`."},
    {0},
};

const struct command server_commands[] = {
    {"INFO", command_info, -1, 0, KEYS_NONE, "[section ...]",
     .summary = "Redis's usual fields, and in the section `seawall` the figures of the node, each "
                "cache and each origin."},
    {"ROLE", get_role, 1, 0, KEYS_NONE, "", .summary = "Always a primary with no replicas."},
    {"SW.RELOAD", command_reload, 1, 0, KEYS_NONE, "",
     .summary = "Applies the configuration file again, all or nothing, as SIGHUP does."},
    {"SW.REPORT", command_report, -2, 0, KEYS_NONE, "name [argument ...]",
     .summary = "One of the node's reports, such as `doctor` or `history`, as JSON."},
    {"SW.SCANNED", command_scanned, -1, 0, KEYS_NONE, "[key type bytes elements]",
     .summary = "How `seawall keys --big` tells the node of a big key; bare, of a new scan."},
    {"COMMAND", list_info, 1, 0, KEYS_NONE, "", "The arity, flags and keys of every command.",
     command_commands},
    {"CONFIG", call_fail_arity, 1, 0, KEYS_NONE, "", .subcommands = config_commands},
    {0},
};
