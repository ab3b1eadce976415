/* The command table, which drives dispatch, arity, COMMAND and the manual; and one call of it. */
#pragma once

#include "resp/write.h"

#include <stdarg.h>

/* One request, as its command sees it. */
struct call {
    struct client *client;
    struct worker *worker;
    const struct command *command; /* NULL if it is not in the table */
    const struct text *words;      /* the name, then the arguments */
    size_t count;
    struct text raw;
    uint64_t hash; /* of words[1], if command_reads_one_key */

    /* The command writes one reply here, or adds one pending to `replies`. */
    struct buffer *out;
    struct replies *replies;
    bool resp3;
};

enum command_flag {
    COMMAND_READS = 1 << 0,
    COMMAND_INVALIDATES = 1 << 1,
    COMMAND_NO_AUTH = 1 << 2,
    COMMAND_NOT_QUEUED = 1 << 3, /* runs at once inside MULTI */
    COMMAND_HEARD = 1 << 4,      /* CLIENT REPLY does not silence it */
    COMMAND_COPIES = 1 << 5,     /* a read that an aside cache's copy can answer */
};

enum command_keys {
    KEYS_NONE,
    KEYS_FIRST,
    KEYS_ALL
};

struct command {
    const char *name; /* in capitals; a subcommand's is "PARENT NAME" */
    void (*run)(const struct call *call);
    int arity; /* its words, name included; or minus the least number */
    unsigned flags;
    enum command_keys keys;
    const char *arguments;
    const char *summary; /* NULL for a parent that does nothing by itself */
    const struct command *subcommands;
};

/* A list of commands or of groups ends with a NULL name. */
struct command_group {
    const char *name;
    const struct command *commands;
};

extern const struct command_group command_groups[];

struct command_index {
    const struct command *slots[256];
};

void command_index_init(struct command_index *index);

/* The subcommand that the words name, else the command, else NULL. */
const struct command *command_find(const struct command_index *index, const struct text *words,
                                   size_t count);

static inline bool command_accepts(const struct command *command, size_t count)
{
    return command->arity < 0 ? count >= (size_t)-command->arity : count == (size_t)command->arity;
}

static inline bool command_reads_one_key(const struct command *command, size_t count)
{
    return command && command->keys == KEYS_FIRST && count > 1;
}

enum {
    COMMAND_LABEL_SIZE = 32
};

/* The name as Redis reports it: "get", "client|id". */
const char *command_label(const struct command *command, char label[COMMAND_LABEL_SIZE]);
#define COMMAND_LABEL(command) command_label(command, (char[COMMAND_LABEL_SIZE]){0})

/* Replies with an error. The message begins with its code; pass users' text through TEXT_SHOW. */
void call_fail(const struct call *call, const char *format, ...) PRINTF_LIKE(2);
void call_vfail(const struct call *call, const char *format, va_list arguments);
void call_fail_arity(const struct call *call);
void call_fail_unfit(const struct call *call); /* the same, or for a command not in the table */
void call_fail_memory(const struct call *call);

/* If the reply begun at `start` has passed MAX_REPLY_SIZE, replaces it with an error. */
bool call_refuse_oversize(const struct call *call, size_t start);
