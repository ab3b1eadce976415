/* `seawall keys`: hot, missed and big keys, expiry waves and bad names. */
#include "cli/topics.h"

static enum cli_status run(const struct cli_call *call)
{
    struct review_options options = {0};
    if (!review_read_flags(call, &options))
        return CLI_MISUSE;
    size_t chosen = 0;
    for (enum topic i = 0; i < TOPIC_COUNT; i++)
        chosen += options.topics[i] = cli_value(call, topic_names[i]) != NULL;
    if (chosen == 0)
        return cli_misuse(call->command, "choose --hot, --missed, --big, --expiry or --names");
    struct config *config = cli_load_config(call);
    if (!config)
        return CLI_FAILED;
    json_t *review = review_gather(config, &options);
    config_free(config);
    if (!review)
        return cli_fail("out of memory");

    size_t missing = review_complain(review);
    enum cli_status status = CLI_OK;
    if (missing < chosen && cli_value(call, "json"))
        status = cli_print_json(
            json_incref(chosen > 1 ? review : json_object_iter_value(json_object_iter(review))));
    else if (missing < chosen)
        topics_show(&(struct sheet){0}, review);
    json_decref(review);
    return missing > 0 ? CLI_FAILED : status;
}

const struct cli_command cli_keys = {
    .name = "keys",
    .summary = "List hot, missed and big keys, expiry waves and badly formed names.",
    .details = "--hot and --missed ask the running node. The others scan every shard of Redis,\n"
               "once for all that are chosen, and need no node.",
    .flags =
        {
            {.name = "hot", .help = "The keys most read in the last minute."},
            {.name = "missed", .help = "The keys most often loaded or not found."},
            {.name = "big", .help = "Keys over 10 KB or 5,000 elements, with advice."},
            {.name = "expiry", .help = "When keys will expire, and the waves among them."},
            {.name = "names", .help = "Names that are not business:entity:id."},
            REVIEW_FLAGS,
            CLI_FLAG_CONFIG,
            CLI_FLAG_JSON,
        },
    .run = run,
};
