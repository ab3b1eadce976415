/* Applies the configuration file again, all or nothing, one reload at a time. */
#pragma once

#include "base/list.h"
#include "server/command.h"

#include <pthread.h>

struct server;

struct reloader {
    const char *file; /* NULL if the configuration came from none */
    struct crew *crew;
    pthread_mutex_t lock; /* held throughout a reload */
    bool is_closed;

    pthread_mutex_t queue_lock; /* guards the rest, which the workers use too */
    struct list askers, job;
    bool is_busy;
};

bool reloader_init(struct server *server, const char *file);

/* Waits for a running reload, and refuses later ones. Call it before the workers stop. */
void reloader_close(struct reloader *reloader);

/* SW.RELOAD. The work is done on another thread, and the client's later commands wait for it. */
void command_reload(const struct call *call);
