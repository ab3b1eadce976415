#include "cli/manual.h"

#include "cli/cli.h"

#define EACH_COMMAND(command) \
    for (const struct cli_command *const *command = cli_commands; *(command); (command)++)

static size_t count_flags(const struct cli_command *command)
{
    size_t count = 0;
    while (count < CLI_MAX_FLAGS && command->flags[count].name)
        count++;
    return count;
}

/* ---- The man page ---- */

/* Ends the line. \& keeps a line that begins with a dot or a quote from being a request. */
static void print_roff(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\')
            putchar('\\');
        putchar(*text == '\\' ? 'e' : *text);
        if (*text == '\n')
            fputs("\\&", stdout);
    }
    putchar('\n');
}

static void print_page_flag(const struct cli_flag *flag)
{
    puts(".TP");
    if (flag->letter)
        printf("\\fB\\-%c\\fR, ", flag->letter);
    printf("\\fB\\-\\-%s\\fR \\fI%s\\fR\n", flag->name, flag->value ? flag->value : "");
    print_roff(flag->help);
    if (flag->fallback) {
        puts("Default:");
        print_roff(flag->fallback);
    }
}

void manual_print_page(void)
{
    puts(".TH SEAWALL 1 \"\" \"Seawall " SEAWALL_VERSION "\"\n"
         ".SH NAME\nseawall \\- read-through cache that keeps the database standing\n"
         ".SH SYNOPSIS\n.B seawall\n.I COMMAND\n.RI [ OPTIONS ]\n"
         ".SH DESCRIPTION\n" CLI_SUMMARY "\n"
         "It reads one YAML file, whose options\n.B seawall reference options\nlists.\n"
         ".SH COMMANDS");
    EACH_COMMAND(command) {
        printf(".SS seawall %s %s\n", (*command)->name,
               (*command)->operand ? (*command)->operand : "");
        print_roff((*command)->summary);
        if ((*command)->details)
            print_roff((*command)->details);
        for (size_t i = 0; i < count_flags(*command); i++)
            print_page_flag(&(*command)->flags[i]);
    }
    puts(".SH EXIT STATUS\n" CLI_STATUS_HELP);
}

/* ---- Bash ---- */

static void print_bash_command(const struct cli_command *command)
{
    printf("    %s:*) words='--help", command->name);
    for (size_t i = 0; i < count_flags(command); i++)
        printf(" --%s", command->flags[i].name);
    puts("' ;;");
}

/* Where it offers nothing, such as after a flag that takes a value, bash completes file names. */
void manual_print_bash(void)
{
    fputs("_seawall() {\n    local word=${COMP_WORDS[COMP_CWORD]} words='--help --version", stdout);
    EACH_COMMAND(command)
        printf(" %s", (*command)->name);
    puts("'\n    COMPREPLY=()\n"
         "    case ${COMP_WORDS[1]}:$COMP_CWORD in\n"
         "    *:1 | help:2) ;;");
    EACH_COMMAND(command)
        print_bash_command(*command);
    puts("    esac\n"
         "    [[ $words == *--version* || $word == -* ]] || return 0\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
         "}\n"
         "complete -o default -F _seawall seawall");
}

/* ---- Zsh ---- */

/* For a description within single quotes. */
static void print_zsh_text(const char *text)
{
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf(strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
}

static void print_zsh_flag(const struct cli_flag *flag)
{
    if (flag->letter)
        printf(" \\\n    {-%c,--%s}'[", flag->letter, flag->name);
    else
        printf(" \\\n    '--%s[", flag->name);
    print_zsh_text(flag->help);
    putchar(']');
    if (flag->value)
        printf(":%s:%s", flag->value, strcmp(flag->value, "FILE") == 0 ? "_files" : " ");
    putchar('\'');
}

void manual_print_zsh(void)
{
    puts("#compdef seawall\n\nlocal -a subcommands=(");
    EACH_COMMAND(command) {
        printf("    '%s:", (*command)->name);
        print_zsh_text((*command)->summary);
        puts("'");
    }
    puts(")\nif ((CURRENT == 2)); then\n    _describe command subcommands\n    return\nfi\n"
         "shift words\n((CURRENT--))\ncase $words[1] in");
    EACH_COMMAND(command) {
        printf("%s) _arguments '--help[Show the options.]'", (*command)->name);
        for (size_t i = 0; i < count_flags(*command); i++)
            print_zsh_flag(&(*command)->flags[i]);
        if ((*command)->operand)
            printf(" '::%s: '", (*command)->operand);
        puts(" ;;");
    }
    puts("esac");
}
