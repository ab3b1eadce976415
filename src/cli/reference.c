/* `seawall reference`: the tables that drive the program, as Markdown. docs/ is made from these. */
#include "base/metric.h"
#include "base/nearest.h"
#include "cli/cli.h"
#include "cli/manual.h"
#include "config/schema.h"
#include "server/server.h"

/* A bar would end the table's cell, even inside backticks. */
static void print_cell_text(const char *text)
{
    for (; *text; text++)
        printf(*text == '|' ? "\\%c" : "%c", *text);
}

static void print_values(const struct option_row *row)
{
    if (!row->choices)
        fputs(row->type->name, stdout);
    for (size_t i = 0; row->choices && row->choices[i]; i++)
        printf("%s`%s`", i > 0 ? ", " : "", row->choices[i]);
    if (row->min)
        printf(", `%s` to `%s`", row->min, row->max);
    if (row->unlimited)
        printf(", or `%s`", row->unlimited);
}

static void print_option_table(const struct option_table *table)
{
    printf("## %c%s options\n\n| Option | Values | Default | Meaning |\n|---|---|---|---|\n",
           table->noun[0] - 'a' + 'A', table->noun + 1);
    for (const struct option_row *row = table->rows; row->name; row++) {
        printf("| `%s` | ", row->name);
        print_values(row);
        if (row->fallback)
            printf(" | `%s` | ", row->fallback);
        else
            printf(" | %s | ", row->required         ? "required"
                               : row->shown_fallback ? row->shown_fallback
                                                     : "none");
        print_cell_text(row->help);
        puts(" |");
    }
    putchar('\n');
    for (const struct option_row *row = table->rows; row->name; row++)
        if (row->table)
            print_option_table(row->table);
}

static void print_options(void)
{
    print_option_table(&schema_top);
}

static void print_program(void)
{
    for (const struct cli_command *const *command = cli_commands; *command; command++) {
        printf("### seawall %s\n\n```text\n", (*command)->name);
        cli_print_help(stdout, *command);
        puts("```\n");
    }
}

static void print_command(void *context, const struct command_help *command)
{
    const char **group = context;
    if (!*group || strcmp(*group, command->group) != 0)
        printf("%s### %s\n\n| Command | Meaning |\n|---|---|\n", *group ? "\n" : "",
               command->group);
    *group = command->group;
    printf("| `%s%s", command->name, *command->arguments ? " " : "");
    print_cell_text(command->arguments);
    fputs("` | ", stdout);
    print_cell_text(command->summary);
    puts(" |");
}

static void print_protocol(void)
{
    const char *group = NULL;
    server_visit_commands(print_command, &group);
    putchar('\n');
}

static void print_metric_set(const char *title, struct metric_set set)
{
    printf("### %s\n\n| Metric | Kind | Meaning |\n|---|---|---|\n", title);
    for (const struct metric *metric = set.metrics; metric < set.metrics + set.count; metric++)
        printf("| `%s` | %s | %s |\n", metric->name, metric_kind_name(metric->kind), metric->help);
    putchar('\n');
}

static void print_metrics(void)
{
    print_metric_set("Clients", server_metric_set(NULL));
    print_metric_set("The node", metric_set_of(METRIC_NODE, NULL, NULL));
    print_metric_set("Each cache", metric_set_of(METRIC_CACHE, NULL, NULL));
    print_metric_set("Each origin", metric_set_of(METRIC_ORIGIN, NULL, NULL));
    print_metric_set("Each Redis primary", metric_set_of(METRIC_REDIS, NULL, NULL));
}

static enum cli_status run(const struct cli_call *call)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } topics[] = {
        {"options", print_options}, {"program", print_program}, {"protocol", print_protocol},
        {"metrics", print_metrics}, {"man", manual_print_page}, {"bash", manual_print_bash},
        {"zsh", manual_print_zsh},
    };
    struct nearest nearest = {.typed = call->operand};
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        if (strcmp(call->operand, topics[i].name) == 0) {
            topics[i].print();
            return CLI_OK;
        }
        nearest_offer(&nearest, topics[i].name);
    }
    return cli_misuse(call->command, "unknown topic; the nearest is '%s'", nearest.name);
}

const struct cli_command cli_reference = {
    .name = "reference",
    .operand = "TOPIC",
    .summary = "Print a part of the reference, the man page or shell completion.",
    .details = "The topics options, program, protocol and metrics are Markdown. The others are\n"
               "man, bash and zsh.",
    .run = run,
};
