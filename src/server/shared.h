/* What a server's threads share. Apart from the tallies, nothing changes while it listens. */
#pragma once

#include "core/key.h"
#include "server/command.h"
#include "server/metrics.h"
#include "server/password.h"
#include "server/server.h"

struct server {
    struct engine *engine;
    const struct config *config;
    struct log log;
    struct key_router *router;
    struct command_index commands;
    struct password password;

    char run_id[41];
    int64_t started_ms;
    size_t max_clients;

    struct worker **workers;
    size_t worker_count;
    struct listener *listener;
    struct tally tally; /* the listener's */
};
