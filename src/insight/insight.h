/*
 * What a node knows about itself. A thread of its own takes every metric once a second, keeps the
 * last few minutes, and makes the reports. Any thread may call these, except where noted.
 */
#pragma once

#include "base/list.h"
#include "engine/engine.h"

#include <jansson.h>

struct insight;

struct insight_options {
    struct engine *engine; /* outlives the insight */
    struct config *config; /* the engine's first, which lasts as long as it does */
    struct log log;
    /* Visits the sets of the layers above. Called from any thread, after insight_start. */
    void (*visit_server)(void *server, metric_visitor *visit, void *context);
    void *server;
};

/* For the owner's thread. Stop once nothing asks any more; NULL is accepted. */
struct insight *insight_create(const struct insight_options *options, struct error *error);
bool insight_start(struct insight *insight, struct error *error);
void insight_stop(struct insight *insight);

/* One for each worker, before insight_start. It lasts until the stop. NULL for lack of memory. */
struct sampler *insight_add_sampler(struct insight *insight);

/* Retains the configuration that a reload has put in place. */
void insight_reload(struct insight *insight, struct config *config);

/*
 * Visits every set, those of one scope in a row: the node, the caches, the origins, the server and
 * Redis's shards. The visitor runs under a lock, so it must not wait.
 */
void insight_visit_metrics(struct insight *insight, metric_visitor *visit, void *context);

/* A request for one of the reports that reports.h lists. The asker keeps it until `done`. */
struct insight_question {
    const struct text *words; /* the report's name, then its arguments */
    size_t count;             /* at least 1 */
    /* Called once, on the insight's thread, within about a second. It must not wait. */
    void (*done)(struct insight_question *question);

    json_t *answer; /* the asker's to release; or NULL, with `error` */
    struct error error;
    struct list link;
};

void insight_ask(struct insight *insight, struct insight_question *question);
