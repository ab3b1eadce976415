#include "server/command.h"

#include "server/server.h"
#include "server/worker.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>

static inline uint8_t slot_of(struct text name)
{
    size_t first = name.data[0] & 0x1F, last = name.data[name.size - 1] & 0x1F;
    return (uint8_t)(first * 29 + last * 7 + name.size);
}

static inline bool is_named(const char *name, struct text word)
{
    for (size_t i = 0; i < word.size; i++) {
        char byte = word.data[i];
        if (!name[i] || name[i] != (byte >= 'a' && byte <= 'z' ? byte - 'a' + 'A' : byte))
            return false;
    }
    return !name[word.size];
}

void command_index_init(struct command_index *index)
{
    *index = (struct command_index){0};
    size_t count = 0;
    for (const struct command_group *group = command_groups; group->name; group++) {
        for (const struct command *command = group->commands; command->name; command++) {
            count++;
            assert(count < COUNT_OF(index->slots));
            uint8_t slot = slot_of(text_of(command->name));
            while (index->slots[slot])
                slot++;
            index->slots[slot] = command;
        }
    }
}

static const struct command *find_subcommand(const struct command *parent, struct text word)
{
    size_t skipped = strlen(parent->name) + 1;
    for (const struct command *command = parent->subcommands; command->name; command++)
        if (is_named(command->name + skipped, word))
            return command;
    return parent;
}

const struct command *command_find(const struct command_index *index, const struct text *words,
                                   size_t count)
{
    if (count == 0 || words[0].size == 0)
        return NULL;
    for (uint8_t slot = slot_of(words[0]); index->slots[slot]; slot++) {
        const struct command *command = index->slots[slot];
        if (is_named(command->name, words[0]))
            return command->subcommands && count > 1 ? find_subcommand(command, words[1]) : command;
    }
    return NULL;
}

const char *command_label(const struct command *command, char label[COMMAND_LABEL_SIZE])
{
    snprintf(label, COMMAND_LABEL_SIZE, "%s", command->name);
    for (char *at = label; *at; at++)
        *at = (char)(*at == ' ' ? '|' : tolower(*at));
    return label;
}

static void visit_command(const char *group, const struct command *command, command_visitor *visit,
                          void *context)
{
    if (command->summary)
        visit(context,
              &(struct command_help){command->name, command->arguments, group, command->summary});
}

void server_visit_commands(command_visitor *visit, void *context)
{
    for (const struct command_group *group = command_groups; group->name; group++) {
        for (const struct command *command = group->commands; command->name; command++) {
            visit_command(group->name, command, visit, context);
            for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
                visit_command(group->name, sub, visit, context);
        }
    }
}

void call_vfail(const struct call *call, const char *format, va_list arguments)
{
    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);
    resp_write_error(call->out, text_of(message));
    tally_add(&call->worker->tally, METRIC_total_error_replies, 1);
}

void call_fail(const struct call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    call_vfail(call, format, arguments);
    va_end(arguments);
}

void call_fail_arity(const struct call *call)
{
    if (call->command->subcommands && call->count > 1)
        call_fail(call, "ERR unknown subcommand '%s' of %s", TEXT_SHOW(call->words[1]),
                  call->command->name);
    else
        call_fail(call, "ERR wrong number of arguments for '%s' command",
                  COMMAND_LABEL(call->command));
}

void call_fail_unfit(const struct call *call)
{
    if (call->command)
        call_fail_arity(call);
    else
        call_fail(call,
                  "ERR unknown command '%s': with no `redis` to pass it to, Seawall only reads and "
                  "invalidates the keys of its caches; COMMAND DOCS lists what it answers",
                  TEXT_SHOW(call->words[0]));
}

void call_fail_memory(const struct call *call)
{
    call_fail(call, "OVERLOADED out of memory");
}

bool call_refuse_oversize(const struct call *call, size_t start)
{
    if (call->out->size - start <= MAX_REPLY_SIZE)
        return false;
    call->out->size = start;
    tally_add(&call->worker->tally, METRIC_oversized_replies, 1);
    call_fail(call, "ERR the reply would be over %d MB; ask for less at a time",
              MAX_REPLY_SIZE >> 20);
    return true;
}
