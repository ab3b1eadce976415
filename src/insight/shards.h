/*
 * Redis's own figures, from every primary. It asks over connections of its own, so that a slow INFO
 * delays no read. For the insight's thread, except where noted.
 */
#pragma once

#include "base/log.h"
#include "base/metric.h"
#include "config/config.h"

struct event_base;
struct shards;

/* How a primary is set up. */
struct shard_setup {
    const char *address;
    char policy[32]; /* maxmemory-policy */
    bool has_maxmemory, has_append_log, last_save_failed;
};

/* `polled` is called when no question is outstanding any more. The configuration outlives it. */
struct shards *shards_create(struct event_base *base, const struct config *config,
                             void (*polled)(void *context), void *context, struct error *error);
void shards_destroy(struct shards *shards); /* accepts NULL */

struct topology *shards_topology(const struct shards *shards);

/* Asks each primary that is not being asked. Returns whether `polled` is to come. */
bool shards_poll(struct shards *shards);

/* Any thread. */
void shards_visit_metrics(struct shards *shards, metric_visitor *visit, void *context);

/* Of the primary at that address, or NULL if it has never answered. */
const struct shard_setup *shards_setup(const struct shards *shards, const char *address);
