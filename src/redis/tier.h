/*
 * Carries out the operations of core/shared.h on Redis: standalone, Sentinel or Cluster. Only the
 * event loop's thread may call it.
 */
#pragma once

#include "base/log.h"
#include "config/config.h"
#include "core/shared.h"

struct event_base;
struct tier;

/*
 * Starts connecting, and fails only for a URL or TLS file that cannot work, or lack of memory. The
 * configuration and the log must outlive the tier. `done` gets many finished operations at once,
 * joined by their `link`. It may submit more, and is never called from inside tier_submit.
 */
struct tier *tier_create(struct event_base *base, const struct config *config,
                         const struct log *log, void (*done)(void *context, struct list *ops),
                         void *context, struct error *error);

/* Takes every operation in the list and leaves it empty. */
void tier_submit(struct tier *tier, struct list *ops);

/*
 * Calls `settled` once, with the context of `done`, when the first attempt to reach Redis has
 * succeeded or failed. Until then an operation waits for it, but no longer than `redis_timeout`.
 * Call it before the loop runs.
 */
void tier_on_settled(struct tier *tier, void (*settled)(void *context));

/* Fails what is open, through `done`, and whatever that submits. */
void tier_destroy(struct tier *tier);
