/* `seawall check`: validates the file, has each part inspect its own, and prints the findings. */
#include "cli/cli.h"
#include "feed/inspect.h"
#include "net/tls.h"
#include "origin/inspect.h"
#include "origin/json.h"
#include "redis/inspect.h"

static void inspect_tls(const struct config *config, bool offline, const struct log *findings)
{
    (void)offline;
    struct error error;
    if (!config->tls.certificate)
        return;
    struct tls *tls = tls_create_server(&config->tls, &error);
    log_write(findings, tls ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR, "%s",
              tls ? "the TLS certificate and its key can be used" : error.message);
    tls_destroy(tls);
}

/* Each logs an error for what will not work, a warning for what may not, and what is well. */
static void (*const inspectors[])(const struct config *config, bool offline,
                                  const struct log *findings) = {
    inspect_tls,
    redis_inspect,
    origin_inspect,
    feed_inspect,
};

static const char *const level_names[] = {
    [LOG_LEVEL_INFO] = "ok",
    [LOG_LEVEL_WARNING] = "warning",
    [LOG_LEVEL_ERROR] = "error",
};

struct report {
    bool as_json;
    json_t *findings; /* NULL once memory has run out */
    size_t counts[COUNT_OF(level_names)];
};

/* A message may quote bytes that are not UTF-8, which Jansson refuses. */
static json_t *json_of_line(const char *line)
{
    struct buffer quoted = {0};
    json_write_string(&quoted, text_of(line));
    json_t *string = buffer_string(&quoted) ? json_loads(quoted.data, JSON_DECODE_ANY, NULL) : NULL;
    buffer_free(&quoted);
    return string;
}

static void add_finding(void *context, enum log_level level, const char *line)
{
    struct report *report = context;
    report->counts[level]++;
    if (!report->as_json) {
        printf("%-8s%s\n", level_names[level], line);
        fflush(stdout);
        return;
    }
    json_t *finding =
        json_pack("{ssso}", "level", level_names[level], "message", json_of_line(line));
    if (json_array_append_new(report->findings, finding) != 0) {
        json_decref(report->findings);
        report->findings = NULL;
    }
}

static enum cli_status run(const struct cli_call *call)
{
    struct report report = {.as_json = cli_value(call, "json") != NULL};
    struct log findings = {add_finding, &report};
    report.findings = report.as_json ? json_array() : NULL;

    struct error error;
    struct config *config =
        config_load(&(struct config_source){.file = cli_value(call, "config")}, &error);
    if (!config && !report.as_json)
        return cli_fail("%s", error.message);
    if (config)
        log_write(&findings, LOG_LEVEL_INFO, "read %s", config->file);
    else
        log_write(&findings, LOG_LEVEL_ERROR, "%s", error.message);
    for (size_t i = 0; config && i < COUNT_OF(inspectors); i++)
        inspectors[i](config, cli_value(call, "offline") != NULL, &findings);
    config_free(config);

    size_t errors = report.counts[LOG_LEVEL_ERROR], warnings = report.counts[LOG_LEVEL_WARNING];
    bool is_well = errors + warnings == 0;
    if (report.as_json) {
        json_t *json = json_pack("{sbso}", "ok", is_well, "findings", report.findings);
        return cli_print_json(json) == CLI_OK && is_well ? CLI_OK : CLI_FAILED;
    }
    return is_well ? CLI_OK
                   : cli_fail("found %zu error%s and %zu warning%s", errors, errors == 1 ? "" : "s",
                              warnings, warnings == 1 ? "" : "s");
}

const struct cli_command cli_check = {
    .name = "check",
    .summary = "Validate the file, then reach Redis and the origins and say what would go wrong.",
    .details = "It only reads. The exit status is 1 if there is any error or warning.",
    .flags = {CLI_FLAG_CONFIG,
              CLI_FLAG_JSON,
              {.name = "offline", .help = "Only validate the file; connect to nothing."}},
    .run = run,
};
