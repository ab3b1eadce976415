/* `seawall doctor`: prints the running node's diagnosis. */
#include "cli/cli.h"
#include "cli/node.h"
#include "cli/sheet.h"

static void print_finding(const json_t *finding)
{
    static const char *const subjects[] = {"cache", "origin", "shard"};
    printf("\n%s", sheet_text(finding, "kind"));
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        if (*sheet_text(finding, subjects[i]))
            printf(" (%s %s)", subjects[i], sheet_text(finding, subjects[i]));
    printf("\n  Evidence: %s\n", sheet_text(finding, "evidence"));
    const json_t *keys = json_object_get(finding, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++)
        printf("%s%s%s", i == 0 ? "  Keys:     " : "", json_string_value(json_array_get(keys, i)),
               i + 1 < json_array_size(keys) ? ", " : "\n");
    printf("  Remedy:   %s\n", sheet_text(finding, "remedy"));
}

static void print_report(const json_t *incidents, const json_t *advice)
{
    size_t count = json_array_size(incidents);
    if (count == 0)
        puts("No incident in the last minute.");
    else
        printf("%zu incident%s in the last minute.\n", count, count == 1 ? "" : "s");
    for (size_t i = 0; i < count; i++)
        print_finding(json_array_get(incidents, i));
    if (json_array_size(advice) > 0)
        puts("\nStanding advice:");
    for (size_t i = 0; i < json_array_size(advice); i++)
        print_finding(json_array_get(advice, i));
}

static enum cli_status run(const struct cli_call *call)
{
    struct config *config = cli_load_config(call);
    if (!config)
        return CLI_FAILED;
    struct error error;
    json_t *report = node_fetch_report(config, (const char *const[]){"doctor", NULL}, &error);
    config_free(config);
    if (!report)
        return cli_fail("%s", error.message);

    const json_t *incidents = json_object_get(report, "incidents");
    enum cli_status status = json_array_size(incidents) > 0 ? CLI_FAILED : CLI_OK;
    if (cli_value(call, "json"))
        return cli_print_json(report) == CLI_OK ? status : CLI_FAILED;
    print_report(incidents, json_object_get(report, "advice"));
    json_decref(report);
    return status;
}

const struct cli_command cli_doctor = {
    .name = "doctor",
    .summary = "Name the last minute's incidents, each with its evidence and remedy.",
    .details = "It asks the running node. The exit status is 1 if there is an incident;\n"
               "standing advice does not change it.",
    .flags = {CLI_FLAG_CONFIG, CLI_FLAG_JSON},
    .run = run,
};
