/*
 * A running node: the core behind one lock, with the threads that do its I/O. The daemon and the
 * library are both users of this. Any thread may call it.
 */
#pragma once

#include "base/log.h"
#include "base/metric.h"
#include "config/config.h"
#include "core/copy.h"
#include "core/culprits.h"
#include "origin/origin.h"

struct engine;

struct engine_options {
    struct config *config; /* the engine frees it, even if it fails to start */
    struct log log;
    const struct origin_loader *loader; /* or NULL */
    bool warms; /* it keeps its hot keys in `state_dir`, and starts by loading them */
};

/* Starts even if Redis and the origins are down. */
struct engine *engine_start(const struct engine_options *options, struct error *error);

/* Answers every request that is still open, closes the readers, and frees the engine. */
void engine_stop(struct engine *engine);

/*
 * Runs another configuration, which it then owns; or fails and changes nothing. After a success,
 * and before another reload or the stop, call engine_retire: it waits for the queries that the old
 * configuration has out, and frees that.
 */
bool engine_reload(struct engine *engine, struct config *config, struct error *error);
void engine_retire(struct engine *engine);

/* NULL when memory runs out. */
struct hit_reader *engine_reader_open(struct engine *engine);
void engine_reader_close(struct engine *engine, struct hit_reader *reader);

/*
 * Takes a list of requests, joined by their `link`, in order, and leaves it empty. When it returns,
 * reads on this node no longer see what they invalidate, though their answers may come later.
 * Nothing leaves for Redis or an origin before engine_flush, so that many requests go together.
 */
void engine_submit(struct engine *engine, struct list *requests);
void engine_flush(struct engine *engine);

/* Around a loader's wait for its own requests. Follow the first with engine_flush. */
void engine_batch_waits(struct engine *engine, struct batch *batch, bool waits);

/* When it returns, reads on this node no longer see the copies that these forget. */
void engine_tell_copies(struct engine *engine, const struct copy_event *events, size_t count);

/* A sample for the key's cache. It never waits: while the engine is busy, the sample is lost. */
void engine_note_hit_time(struct engine *engine, struct text key, uint64_t time_ns);

/* None for a cache that is sensitive, or unknown. */
struct culprits engine_culprits(struct engine *engine, const char *cache, enum symptom symptom);

/* Visits the node, each cache and each origin, under the engine's lock. */
void engine_visit_metrics(struct engine *engine, metric_visitor *visit, void *context);

/* Likewise under the lock. */
void engine_visit_hot_keys(struct engine *engine, hot_key_visitor *visit, void *context);

/* Likewise. Returns the share of the entries that it has looked at. */
double engine_visit_expiries(struct engine *engine, expiry_visitor *visit, void *context);
