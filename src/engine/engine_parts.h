/* What engine.c, which carries events and actions, shares with engine_life.c. */
#pragma once

#include "core/core.h"
#include "engine/crew.h"
#include "engine/engine.h"
#include "engine/feeds.h"
#include "engine/flag_file.h"
#include "engine/loop.h"
#include "engine/sources.h"

#include <pthread.h>

struct engine {
    struct config *first_config; /* what only a restart can change is borrowed from this one */
    struct log log;
    const struct origin_loader *loader;
    struct loop *loop;
    struct warmer *warmer;

    /* The flag's one job, which belongs to its crew while it is being written. */
    struct crew *flag_crew;
    struct flag_file flag_file;
    struct list flag_job;
    bool flag_value, flag_ok, flag_found;
    struct error flag_error;

    pthread_mutex_t lock;   /* guards what follows */
    pthread_cond_t changed; /* the core has run */
    struct core *core;
    struct config *config, *retired_config;
    struct sources *sources, *retired_sources;
    struct feeds *feeds;
    uint64_t member;
    uint32_t nodes; /* as last saved */
    bool running;   /* the core's actions are carried out */
};

/* With the lock held. Hands out the core's actions. */
void engine_run_and_unlock(struct engine *engine);

/* What the engine's threads call, with the engine as their context. */
void engine_ops_done(void *context, struct list *ops);
void engine_batch_done(void *context, struct batch *batch);
void engine_write_flag(void *context, void **own, struct list *job);
void engine_flag_done(void *context, struct list *job);
struct lead_role engine_feed_role(void *context, uint64_t feed);
void engine_feed_report(void *context, const struct lead_report *report);
