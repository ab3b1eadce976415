/* Finds the command that the arguments name, reads its flags and runs it. */
#include "base/nearest.h"
#include "cli/cli.h"

#include <errno.h>
#include <signal.h>

static bool asks_for_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

/* Finds the flag of `--name`, `--name=VALUE`, `-n` or `-nVALUE`, and the value that it carries. */
static const struct cli_flag *find_flag(const struct cli_command *command, const char *argument,
                                        const char **value)
{
    bool is_long = argument[1] == '-';
    struct text name = {argument + 2, is_long ? strcspn(argument + 2, "=") : 0};
    const char *rest = name.data + name.size;
    *value = *rest ? rest + is_long : NULL;

    char shown[TEXT_SHOWN_SIZE];
    text_show((struct text){argument, name.size + 2}, shown);
    struct nearest nearest = {.typed = shown + 1 + is_long};
    for (size_t i = 0; i < CLI_MAX_FLAGS && command->flags[i].name; i++) {
        const struct cli_flag *flag = &command->flags[i];
        if (is_long ? text_equal(name, text_of(flag->name)) : argument[1] == flag->letter)
            return flag;
        nearest_offer(&nearest, flag->name);
    }
    nearest_offer(&nearest, "help");
    cli_misuse(command, "unknown option %s; the nearest is --%s", shown, nearest.name);
    return NULL;
}

/* Reads the flag at `*argument`, and moves on to its value if that is the next argument. */
static enum cli_status read_flag(struct cli_call *call, char ***argument)
{
    const struct cli_command *command = call->command;
    const char *value;
    const struct cli_flag *flag = find_flag(command, **argument, &value);
    if (!flag)
        return CLI_MISUSE;
    if (!flag->value && value)
        return cli_misuse(command, "--%s takes no value", flag->name);
    if (!value)
        value = flag->value ? *++*argument : "";
    if (!value)
        return cli_misuse(command, "--%s needs its %s", flag->name, flag->value);
    if (call->values[flag - command->flags])
        return cli_misuse(command, "--%s is given twice", flag->name);
    call->values[flag - command->flags] = value;
    return CLI_OK;
}

/* An unexpected argument is not echoed: it may be a URL with a password. */
static enum cli_status run_command(const struct cli_command *command, char **arguments)
{
    struct cli_call call = {.command = command};
    bool flags_ended = false;
    for (char **argument = arguments; *argument; argument++) {
        if (flags_ended || (*argument)[0] != '-' || (*argument)[1] == '\0') {
            if (!command->operand || call.operand)
                return cli_misuse(command, "too many arguments for %s", command->name);
            call.operand = *argument;
        } else if (strcmp(*argument, "--") == 0) {
            flags_ended = true;
        } else if (asks_for_help(*argument)) {
            cli_print_help(stdout, command);
            return CLI_OK;
        } else if (read_flag(&call, &argument) != CLI_OK) {
            return CLI_MISUSE;
        }
    }
    if (command->operand && command->operand[0] != '[' && !call.operand)
        return cli_misuse(command, "%s needs its %s", command->name, command->operand);
    return command->run(&call);
}

static enum cli_status run(char **arguments)
{
    if (!arguments[0]) {
        cli_print_help(stderr, NULL);
        return CLI_MISUSE;
    }
    if (asks_for_help(arguments[0]))
        return run_command(&cli_help, arguments + 1);
    if (strcmp(arguments[0], "--version") == 0) {
        puts("seawall " SEAWALL_VERSION);
        return CLI_OK;
    }

    /* `seawall -c FILE COMMAND` is `seawall COMMAND -c FILE`. */
    if ((strcmp(arguments[0], "-c") == 0 || strcmp(arguments[0], "--config") == 0) &&
        arguments[1] && arguments[2]) {
        char *name = arguments[2];
        memmove(arguments + 1, arguments, 2 * sizeof *arguments);
        arguments[0] = name;
    }
    if (arguments[0][0] == '-')
        return cli_misuse(NULL, "name a command before its options");
    const struct cli_command *command = cli_find_command(arguments[0]);
    return command ? run_command(command, arguments + 1) : CLI_MISUSE;
}

int main(int count, char **arguments)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    enum cli_status status = run(arguments + (count > 0));
    if (fflush(stdout) != 0 || ferror(stdout))
        status = errno == EPIPE ? CLI_FAILED : cli_fail("cannot write the output: %m");
    return (int)status;
}
