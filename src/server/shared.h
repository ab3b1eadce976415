/* What a server's threads share. Apart from the tallies and the view, nothing changes while it
 * listens. */
#pragma once

#include "insight/insight.h"
#include "redis/settings.h"
#include "server/client.h"
#include "server/command.h"
#include "server/metrics.h"
#include "server/reload.h"
#include "server/roster.h"
#include "server/server.h"
#include "server/throttle.h"
#include "server/view.h"

/* Where the clients of one protocol come in. */
struct door {
    struct server *server;
    enum protocol protocol;
    struct listener *listener;
};

struct server {
    struct engine *engine;
    struct insight *insight;
    const struct config *config; /* the first: for what only a restart can change */
    const struct logger *logger;
    struct log log;
    struct redis_settings redis; /* no seeds without Redis */
    struct command_index commands;
    struct reloader reloader;
    struct throttle *throttle;
    struct roster *roster;
    struct view *view; /* the reloader's; a worker has its own */

    char run_id[41];
    int64_t started_ms;
    size_t max_clients;

    struct worker **workers;
    size_t worker_count;
    struct door doors[PROTOCOL_COUNT];
    pthread_mutex_t door_lock; /* their threads take turns with the tally */
    struct tally tally;
    struct aside_service *aside; /* set before any worker has a view with an aside cache */
    struct tally aside_tally;
};
