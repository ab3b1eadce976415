/*
 * Takes each task to the primary that has its key, through redirections and reconnections. For the
 * thread of its topology: the aside service's, or a proxy's.
 */
#pragma once

#include "redis/topology.h"
#include "server/aside/task.h"

struct runner {
    struct topology *topology;
    const struct redis_settings *settings;
    struct event *retry;
    struct list parked;
    size_t open;
};

bool runner_init(struct runner *runner, struct event_base *base, struct topology *topology,
                 const struct redis_settings *settings);
void runner_free(struct runner *runner); /* after its topology, if a task is still open */

/* The task's `done` is called once, and never from within this call. */
void runner_send(struct runner *runner, struct task *task);

/* Call it whenever the topology may have changed. */
void runner_review(struct runner *runner);
