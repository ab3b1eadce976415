/* `seawall report`: the periodic review, as one page. */
#include "cli/comparison.h"
#include "cli/report_page.h"
#include "cli/review.h"
#include "cli/sheet.h"

#include <time.h>
#include <unistd.h>

static json_int_t total(const json_t *history, const char *name)
{
    const json_t *series = json_object_get(history, name);
    json_int_t sum = 0;
    for (size_t i = 0; i < json_array_size(series); i++)
        sum += json_integer_value(json_array_get(series, i));
    return sum;
}

static json_t *sum_traffic(const struct config *config)
{
    sleep(1); /* the history has only whole seconds */
    json_t *history = review_ask(config, "history", NULL);
    if (!history || review_error(history))
        return history;
    json_int_t memory = total(history, "memory"), redis = total(history, "redis"),
               filter = total(history, "filter"), origin = total(history, "origin"),
               degraded = total(history, "stale") + total(history, "fallback"),
               errors = total(history, "invalid") + total(history, "overloaded") +
                        total(history, "unavailable");
    json_int_t hits = memory + redis + filter, reads = hits + origin + degraded + errors;
    json_t *traffic =
        json_pack("{sI sI sI sI sI sI sI sI sI so*}", "seconds",
                  (json_int_t)json_array_size(json_object_get(history, "time_ms")), "reads", reads,
                  "memory", memory, "redis", redis, "filter", filter, "origin", origin, "degraded",
                  degraded, "errors", errors, "queries", total(history, "queries"), "hit_ratio",
                  reads ? json_real((double)hits / (double)reads) : NULL);
    json_decref(history);
    return traffic;
}

/* Its advice on big keys may rest on an earlier scan, and the report has a fresh one. */
static json_t *ask_doctor(const struct config *config)
{
    json_t *doctor = review_ask(config, "doctor", NULL);
    json_t *advice = json_object_get(doctor, "advice");
    for (size_t i = json_array_size(advice); i-- > 0;)
        if (strcmp(sheet_text(json_array_get(advice, i), "kind"), "big_key") == 0)
            json_array_remove(advice, i);
    return doctor;
}

/* The doctor is asked first, so that it does not judge the scan. */
static json_t *gather(const struct config *config, const struct review_options *options,
                      const json_t *old)
{
    char now[32];
    strftime(now, sizeof now, "%F %T UTC", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    json_t *report = json_pack("{si ss so so}", "seawall_report", REPORT_FORMAT, "time", now,
                               "doctor", ask_doctor(config), "traffic", sum_traffic(config));
    struct key_router *router = key_router_create(config);
    bool ok = router && json_object_update_new(report, review_gather(config, options)) == 0 &&
              comparison_summarize(report, old) && (!old || comparison_add(report, old, router));
    key_router_destroy(router);
    if (ok)
        return report;
    json_decref(report);
    return NULL;
}

static enum cli_status deliver(const struct cli_call *call, json_t *report)
{
    size_t missing = review_complain(report);
    if (review_error(json_object_get(report, "doctor")) &&
        review_error(json_object_get(report, "big")))
        return CLI_FAILED; /* there is neither a node nor a Redis to report on */
    bool prints_json = cli_value(call, "json") != NULL;
    const char *path = cli_value(call, "output");
    if (!path && !prints_json)
        path = "seawall-report.html";
    struct error error;
    if (path && !report_page_save(report, path, &error))
        return cli_fail("%s", error.message);
    if (prints_json && cli_print_json(json_incref(report)) != CLI_OK)
        return CLI_FAILED;
    if (!prints_json && strcmp(path, "-") != 0)
        printf("Wrote %s\n", path);
    return missing > 0 ? CLI_FAILED : CLI_OK;
}

static enum cli_status run(const struct cli_call *call)
{
    struct review_options options = {.topics = {true, true, true, true, true}};
    if (!review_read_flags(call, &options))
        return CLI_MISUSE;
    struct error error;
    const char *old_path = cli_value(call, "compare");
    json_t *old = old_path ? report_page_load(old_path, &error) : NULL;
    if (old_path && !old)
        return cli_fail("%s", error.message);

    struct config *config = cli_load_config(call);
    json_t *report = config ? gather(config, &options, old) : NULL;
    enum cli_status status = report   ? deliver(call, report)
                             : config ? cli_fail("out of memory")
                                      : CLI_FAILED;
    json_decref(report);
    json_decref(old);
    config_free(config);
    return status;
}

const struct cli_command cli_report = {
    .name = "report",
    .summary = "Write the diagnosis, the traffic and every list of keys as one HTML file.",
    .details = "It asks the running node and scans Redis. If one of them cannot be reached, the\n"
               "report says what is missing and the exit status is 1.",
    .flags =
        {
            {.name = "output",
             .value = "FILE",
             .help = "Instead of seawall-report.html; - for standard output.",
             .letter = 'o'},
            {.name = "compare", .value = "OLD", .help = "An earlier report to compare with."},
            REVIEW_FLAGS,
            CLI_FLAG_CONFIG,
            CLI_FLAG_JSON,
        },
    .run = run,
};
