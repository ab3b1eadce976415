/* `seawall drill`: stages incidents on plain cache-aside and on a node, and compares the two. */
#include "base/nearest.h"
#include "cli/drill/results.h"
#include "cli/drill/stage.h"

static const struct scenario *find_scenario(const struct cli_call *call)
{
    struct nearest nearest = {.typed = call->operand};
    for (size_t i = 0; i < SCENARIO_COUNT; i++) {
        if (text_is(text_of(call->operand), scenarios[i].name))
            return &scenarios[i];
        nearest_offer(&nearest, scenarios[i].name);
    }
    cli_misuse(call->command, "unknown scenario '%s'; the nearest is '%s'",
               TEXT_SHOW(text_of(call->operand)), nearest.name);
    return NULL;
}

static enum cli_status run_in(const struct cli_call *call, const struct sandbox *sandbox)
{
    const struct scenario *first = call->operand ? find_scenario(call) : scenarios;
    size_t count = call->operand ? 1 : SCENARIO_COUNT;
    if (!first)
        return CLI_MISUSE;
    const char *page = cli_value(call, "output");
    bool as_json = cli_value(call, "json"), prints_page = page && strcmp(page, "-") == 0;
    if (as_json && prints_page)
        return cli_misuse(call->command, "--json and the page cannot both go to standard output");

    struct error error;
    struct result results[SCENARIO_COUNT];
    for (size_t i = 0; i < count; i++) {
        results[i].scenario = &first[i];
        for (enum side side = 0; side < SIDE_COUNT; side++)
            if (!stage_run(sandbox, &first[i], side, &results[i].sides[side], &error))
                return cli_fail("%s", error.message);
        if (!as_json && !prints_page)
            results_print(&results[i], i == 0);
    }
    enum cli_status status = as_json ? cli_print_json(results_json(results, count)) : CLI_OK;
    if (page && !results_save_page(results, count, page, &error))
        return cli_fail("%s", error.message);
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    return sandbox_run(call, run_in);
}

const struct cli_command cli_drill = {
    .name = "drill",
    .operand = "[SCENARIO]",
    .summary = "Stage each incident with and without Seawall, and compare.",
    .details = "It starts throwaway servers of its own, reads no configuration, and takes about\n"
               "half a minute. It needs redis-server or valkey-server on the PATH.\n"
               "The scenarios are penetration, breakdown, mass-expiry, redis-down, origin-down\n"
               "and stale-fill.",
    .flags = {{.name = "output",
               .letter = 'o',
               .value = "FILE",
               .help = "Also write an HTML page with charts."},
              CLI_FLAG_JSON},
    .run = run,
};
