/* The table of commands, and what they share: flags' values, messages and reports. */
#include "cli/cli.h"

#include "base/nearest.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>

#define CLI_ROW(name) &cli_##name,
const struct cli_command *const cli_commands[] = {CLI_COMMANDS(CLI_ROW) NULL};

const struct cli_command *cli_find_command(const char *name)
{
    struct nearest nearest = {.typed = name};
    for (const struct cli_command *const *command = cli_commands; *command; command++) {
        if (strcmp(name, (*command)->name) == 0)
            return *command;
        nearest_offer(&nearest, (*command)->name);
    }
    /* A URL, typed without `init`, is cut before its password. */
    cli_misuse(NULL, "unknown command '%s'; the nearest is '%s'",
               TEXT_SHOW(((struct text){name, strcspn(name, ":")})), nearest.name);
    return NULL;
}

const char *cli_value(const struct cli_call *call, const char *flag)
{
    const struct cli_flag *flags = call->command->flags;
    size_t i = 0;
    while (i < CLI_MAX_FLAGS && flags[i].name && strcmp(flags[i].name, flag) != 0)
        i++;
    assert(i < CLI_MAX_FLAGS && flags[i].name);
    return call->values[i] ? call->values[i] : flags[i].fallback;
}

bool cli_integer(const struct cli_call *call, const char *flag, int64_t min, int64_t max,
                 int64_t *integer)
{
    const char *value = cli_value(call, flag);
    if (!value || (text_to_integer(text_of(value), integer) && *integer >= min && *integer <= max))
        return true;
    cli_misuse(call->command, "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
               flag, min, max, TEXT_SHOW(text_of(value)));
    return false;
}

struct config *cli_load_config(const struct cli_call *call)
{
    struct error error;
    struct config_source source = {.file = cli_value(call, "config")};
    struct config *config = config_load(&source, &error);
    if (!config)
        cli_fail("%s", error.message);
    return config;
}

enum cli_status cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("seawall: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return CLI_FAILED;
}

enum cli_status cli_misuse(const struct cli_command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("seawall: ", stderr);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, " (see 'seawall %s%s--help')\n", command ? command->name : "",
            command ? " " : "");
    va_end(arguments);
    return CLI_MISUSE;
}

enum cli_status cli_print_json(json_t *report)
{
    bool printed =
        report && json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10)) == 0;
    json_decref(report);
    if (!printed)
        return cli_fail("cannot print the report");
    putchar('\n');
    return CLI_OK;
}
