/* What the files of this folder share. For the insight's thread, except where noted. */
#pragma once

#include "insight/alerts.h"
#include "insight/insight.h"

#include <pthread.h>

struct insight {
    struct insight_options options; /* any thread */
    struct config *config;          /* changes between callbacks; retain it to keep it */
    struct event_base *base;
    struct history *history;
    struct key_watch *keys;
    struct alerts alerts;
    struct webhook *webhook;    /* NULL until it is needed */
    struct shards *shards;      /* NULL without Redis */
    struct topology *topology;  /* the shards' connections, for others to use too; or NULL */
    struct list awaiting_redis; /* questions */

    _Atomic(struct config *) next_config;
    _Atomic bool stop_wanted;
    struct mailbox *questions;
    struct event *tick;
    pthread_t thread;
    bool started;
};

/* Brings the history's present second up to date. */
void insight_take_sample(struct insight *insight);

/* The listener of its alerts. */
void insight_announce(void *context, const struct alert *alert);
