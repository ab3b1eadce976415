/* What the files of this folder share. For the insight's thread, except where noted. */
#pragma once

#include "insight/insight.h"

#include <pthread.h>

struct insight {
    struct insight_options options; /* any thread, apart from its `config` */
    struct config *config;          /* changes between callbacks; retain it to keep it */
    struct event_base *base;
    struct history *history;
    struct key_watch *keys;

    _Atomic(struct config *) next_config;
    _Atomic bool stop_wanted;
    struct mailbox *questions;
    struct event *tick;
    pthread_t thread;
    bool started;
};
