/*
 * Every decision of a node, with no I/O: events and the time go in, actions and the next deadline
 * come out. One thread at a time; only the hit path (hit.h) runs beside it.
 *
 * Events only change state. After any number of them call core_run, which lets work leave together.
 * The time never goes back from one call to the next.
 */
#pragma once

#include "base/log.h"
#include "base/metric.h"
#include "core/batch.h"
#include "core/culprits.h"
#include "core/hit.h"
#include "core/shared.h"

struct core_options {
    const struct config *config; /* outlives the core */
    struct log log;
    uint64_t seed;
    bool flag_was_set; /* the durable flag, as the node's last run left it */
    uint64_t member;   /* its name on the fleet's roll, the same in every run */
    uint32_t nodes;    /* the count of the fleet that its last run saved, or 0 */
};

/* The durable flag says that this node has answered invalidations which Redis has not taken. */
enum flag_write {
    FLAG_LEAVE,
    FLAG_SET,
    FLAG_UNSET
};

struct core_actions {
    struct list batches;    /* each comes back through core_batch_done */
    struct list shared_ops; /* each comes back through core_shared_done */
    enum flag_write flag;   /* one at a time; comes back through core_flag_done */
    uint32_t nodes;         /* the count of the fleet, to be saved whenever it has changed; or 0 */
    bool leads_changed;     /* a feed's role (lead.h) is not what it was */
    int64_t next_ms;        /* when to call core_run again, if no event comes first */
};

struct core *core_create(const struct core_options *options, int64_t now_ms);

/* Fails the reads and invalidations that are open, for a core that will not run again. */
void core_fail_requests(struct core *core);

/* Fails the requests that are still open. Every batch and operation must have come back. */
void core_destroy(struct core *core);

void core_submit(struct core *core, struct request *request, int64_t now_ms);
void core_batch_done(struct core *core, struct batch *batch, int64_t now_ms);
void core_shared_done(struct core *core, struct shared_op *op, int64_t now_ms);
void core_flag_done(struct core *core, const struct error *failure, int64_t now_ms);

/* An earlier run may have lost invalidations, and `flag_was_set` did not say so. */
void core_doubt(struct core *core);

/* The batch's loader begins or ends a wait for other keys, which may use its connection. */
void core_batch_waits(struct batch *batch, bool waits);

void core_run(struct core *core, int64_t now_ms, struct core_actions *actions);

/*
 * Runs another configuration, or fails and changes nothing. The old one is in use until, in this
 * order, core_is_retiring is false, core_await_readers (which needs no turn at the core) has
 * returned, and core_free_retired was called. All that comes before the next reload, or the end.
 */
bool core_reload(struct core *core, const struct config *config, int64_t now_ms,
                 struct error *error);
bool core_is_retiring(const struct core *core);
void core_await_readers(struct core *core);
void core_free_retired(struct core *core);

/* Whether the node has yet to end its first attempts to join its fleet and read its schemas. */
bool core_is_joining(const struct core *core);

/* Whether invalidations are on their way to Redis, or the flag does not yet say what is left. */
bool core_is_delivering(const struct core *core);

struct hit_reader *core_reader_open(struct core *core);
void core_reader_close(struct core *core, struct hit_reader *reader);

/* These only feed the histograms of latency. The fine time never goes back either. */
void core_set_fine_time(struct core *core, int64_t now_us);
void core_note_hit_time(struct core *core, struct text key, uint64_t time_ns);

/* None for a cache that is sensitive, or unknown. */
struct culprits core_culprits(const struct core *core, const char *name, enum symptom symptom);

void core_visit_hot_keys(struct core *core, hot_key_visitor *visit, void *context);
/* A large store shows only a part. Returns what share that was, which is over 0. */
double core_visit_expiries(struct core *core, expiry_visitor *visit, void *context);
void core_visit_metrics(struct core *core, metric_visitor *visit, void *context);
