/* Gathers what `seawall keys` and `seawall report` show, from the node and by a scan of Redis. */
#pragma once

#include "cli/cli.h"

enum topic {
    TOPIC_HOT,
    TOPIC_MISSED,
    TOPIC_BIG,
    TOPIC_EXPIRY,
    TOPIC_NAMES,
    TOPIC_COUNT
};

extern const char *const topic_names[TOPIC_COUNT];

struct review_options {
    bool topics[TOPIC_COUNT];
    int64_t most_keys;       /* of a list; 0 for the usual */
    int64_t keys_per_second; /* 0 for no limit */
};

/*
 * An object with a member for each topic that was asked for; docs/keys.md has their shapes. One
 * that could not be had is {"error": why}. NULL for lack of memory.
 */
json_t *review_gather(const struct config *config, const struct review_options *options);

/* One of the node's reports, or {"error": why}. `argument` may be NULL. */
json_t *review_ask(const struct config *config, const char *name, const char *argument);

/* Why a topic is missing, or NULL. */
const char *review_error(const json_t *topic);

/* Flags that both commands list among their own. */
#define REVIEW_FLAGS                                                               \
    {.name = "top", .value = "N", .help = "The most keys in a list, up to 1000."}, \
    {                                                                              \
        .name = "rate", .value = "N", .help = "The most keys to scan in a second." \
    }

/* Reads those flags. Reports a misuse. */
bool review_read_flags(const struct cli_call *call, struct review_options *options);

/* Reports each reason for which topics are missing, and returns how many are. */
size_t review_complain(json_t *review);
