/* `seawall help` and --help, from the table of commands. */
#include "cli/cli.h"

static void print_commands(FILE *out)
{
    fputs(CLI_SUMMARY "\n\nUsage: seawall COMMAND [OPTIONS]\n\n", out);
    for (const struct cli_command *const *command = cli_commands; *command; command++)
        fprintf(out, "  %-11s %s\n", (*command)->name, (*command)->summary);
    fputs("\n  -h, --help  Show this, or after a command its options.\n"
          "  --version   Show the version.\n"
          "\n" CLI_STATUS_HELP "\n",
          out);
}

static void print_flag(FILE *out, const struct cli_flag *flag)
{
    int width = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "  ");
    width += fprintf(out, "--%s %s", flag->name, flag->value ? flag->value : "");
    fprintf(out, "%*s %s", MAX(22 - width, 0), "", flag->help);
    if (flag->fallback)
        fprintf(out, " Default: %s", flag->fallback);
    fputc('\n', out);
}

void cli_print_help(FILE *out, const struct cli_command *command)
{
    if (!command) {
        print_commands(out);
        return;
    }
    bool has_flags = command->flags[0].name;
    fprintf(out, "Usage: seawall %s%s%s%s\n\n%s\n", command->name, has_flags ? " [OPTIONS]" : "",
            command->operand ? " " : "", command->operand ? command->operand : "",
            command->summary);
    if (command->details)
        fprintf(out, "\n%s\n", command->details);
    if (has_flags)
        fputc('\n', out);
    for (size_t i = 0; i < CLI_MAX_FLAGS && command->flags[i].name; i++)
        print_flag(out, &command->flags[i]);
}

static enum cli_status run(const struct cli_call *call)
{
    const struct cli_command *command = call->operand ? cli_find_command(call->operand) : NULL;
    if (call->operand && !command)
        return CLI_MISUSE;
    cli_print_help(stdout, command);
    return CLI_OK;
}

const struct cli_command cli_help = {
    .name = "help",
    .operand = "[COMMAND]",
    .summary = "List the commands, or show one's options.",
    .run = run,
};
