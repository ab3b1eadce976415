/*
 * The command line. Each command is one file that defines a `struct cli_command`, and one line of
 * CLI_COMMANDS; dispatch, --help and docs/commands.md all come from those.
 */
#pragma once

#include "base/buffer.h"
#include "base/log.h"
#include "config/config.h"

#include <jansson.h>

/* X(name) stands for `const struct cli_command cli_name`, in src/cli/name.c. */
#define CLI_COMMANDS(X) \
    X(serve)            \
    X(demo)             \
    X(init)             \
    X(check)            \
    X(doctor)           \
    X(keys)             \
    X(report)           \
    X(warm)             \
    X(plan)             \
    X(drill)            \
    X(reference)        \
    X(help)             \
    /* in the order of --help */

#define CLI_SUMMARY \
    "Seawall stands between applications and their database, and speaks the Redis protocol."
#define CLI_STATUS_HELP \
    "The exit status is 0 for success, 1 for a failure or findings, and 2 for misuse."

enum cli_status {
    CLI_OK,
    CLI_FAILED, /* a failure, or findings */
    CLI_MISUSE,
};

enum {
    CLI_MAX_FLAGS = 16
};

struct cli_flag {
    const char *name;  /* without the dashes */
    const char *value; /* what help calls its value, such as FILE; NULL for a switch */
    const char *help;
    char letter;          /* a short form, or 0 */
    const char *fallback; /* its value when it is not given */
};

/* Flags that several commands list among their own. */
#define CLI_FLAG_CONFIG                                             \
    {                                                               \
        "config", "FILE", "The configuration.", 'c', "seawall.yaml" \
    }
#define CLI_FLAG_JSON                                      \
    {                                                      \
        "json", NULL, "Print the report as JSON.", 0, NULL \
    }

/* A command with the arguments that it was given. */
struct cli_call {
    const struct cli_command *command;
    const char *operand;
    const char *values[CLI_MAX_FLAGS];
};

struct cli_command {
    const char *name;
    const char *operand; /* its one argument, as `URL` or, if optional, `[URL]`; or NULL */
    const char *summary; /* one sentence */
    const char *details; /* more, in lines of up to 80 columns; or NULL */
    struct cli_flag flags[CLI_MAX_FLAGS]; /* write each with designators */
    enum cli_status (*run)(const struct cli_call *call);
};

#define CLI_DECLARE(name) extern const struct cli_command cli_##name;
CLI_COMMANDS(CLI_DECLARE)

/* The commands in order, then NULL. */
extern const struct cli_command *const cli_commands[];

/* Reports a name that is no command's, and returns NULL. */
const struct cli_command *cli_find_command(const char *name);

/* The value of a flag that the command declares: NULL if not given, and "" for a switch that is. */
const char *cli_value(const struct cli_call *call, const char *flag);

/* Reads a flag's whole number, or leaves `integer` if it is not given. Reports a misuse. */
bool cli_integer(const struct cli_call *call, const char *flag, int64_t min, int64_t max,
                 int64_t *integer);

/* Loads the file that CLI_FLAG_CONFIG names. Reports a failure, and returns NULL. */
struct config *cli_load_config(const struct cli_call *call);

/* These print one line to standard error, and return the status to exit with. */
enum cli_status cli_fail(const char *format, ...) PRINTF_LIKE(1);
enum cli_status cli_misuse(const struct cli_command *command, const char *format, ...)
    PRINTF_LIKE(2);

/* Prints a report and releases it. NULL, which Jansson gives without memory, is a failure. */
enum cli_status cli_print_json(json_t *report);

/* Prints how to call a command, or with NULL the list of commands. */
void cli_print_help(FILE *out, const struct cli_command *command);
