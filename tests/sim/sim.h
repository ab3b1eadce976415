/*
 * A fleet in virtual time: real cores, with models of Redis, the network and the database around
 * them. One thread runs it, and everything follows from the seed. See docs/simulator.md.
 */
#pragma once

#include "base/timer.h"
#include "core/core.h"
#include "sim/model.h"
#include "sim/scenario.h"

enum {
    SIM_MAX_SHARDS = 3,
    SIM_SLOTS = SHARED_WITNESSES,
    SIM_MAX_SPELLINGS = 2,
};

/* Something that happens at a set time. All zeros is one that is not due. */
struct event {
    struct timer timer;
    struct sim *sim;
    void (*happen)(struct sim *sim, void *subject);
    void *subject;
};

struct server {
    struct model model;
    int64_t clock_offset_ms;
    bool deposed;          /* its shard has another primary */
    int64_t down_until_ms; /* TIME_NEVER once it is gone for good */
    int64_t frozen_until_ms;
    struct server *older; /* the list of all that there have been */
};

/* A node's connection to a shard. */
struct route {
    struct server *server;
    uint64_t identity; /* the last that it learnt */
    int64_t cut_until_ms;
    int64_t lagging_until_ms; /* it hears of no new primary until then */
};

/* The moments of the last queries or keys, to count those of any one second. */
struct meter {
    struct buffer moments;
    size_t first;
};

struct node {
    int index;
    struct core *core; /* NULL while it is down */
    struct hit_reader *reader;
    int64_t clock_offset_ms, paused_until_ms;
    bool crashing;
    struct event run, restart, probe, flag_written;

    bool flag; /* on its disk */
    enum flag_write flag_writing;
    bool flag_is_stuck; /* the disk failed when it was to be unset */
    int64_t disk_fails_until_ms;
    uint32_t saved_nodes; /* on its disk too */

    struct route routes[SIM_MAX_SHARDS];
    int64_t log_cut_until_ms;
    struct list calls, queries, reads;

    /* The checks'. */
    uint64_t started_step;
    uint64_t misled_until_step; /* by a deposed primary; UINT64_MAX while it still is */
    struct list undelivered;
    uint64_t place, memory_epoch;
    int64_t dropped_ms; /* when it last had cause to drop something from memory */
    int64_t stopped_ms;
    struct meter queries_sent, keys_sent[SCENARIO_CACHES];
    int64_t failures, probes, opened_ms; /* since its last query that reached the origin */
    bool knows_fence[SCENARIO_CACHES];
};

struct version {
    struct version *older;
    enum content {
        CONTENT_ABSENT,
        CONTENT_EMPTY,
        CONTENT_VALUE
    } content;
    int64_t committed_ms;
    uint64_t replaced_step; /* UINT64_MAX for the newest */
};

struct row {
    const struct cache_config *cache;
    char keys[SIM_MAX_SPELLINGS][16]; /* the first is the folded one */
    struct version *version;          /* the newest; the oldest is `first` */
    struct version first;
    int64_t poisoned_until_ms;
    struct fetch *fetches; /* the newest first */
    int64_t disturbed_ms;  /* until when it may rightly be loaded again and again */
};

/* One load of one key, as it really went. */
struct fetch {
    struct fetch *older;
    unsigned number; /* which its value carries */
    const struct node *node;
    int spelling;
    bool is_blind; /* its node did not yet know the cache's fence */
    int64_t wanted_ms, begun_ms, ended_ms;
    uint64_t snapshot_step; /* when the database read the row */
    const struct version *version;
    enum {
        FETCH_RUNNING,
        FETCH_DONE,
        FETCH_FAILED
    } state;
};

struct read {
    struct request request;
    struct sim *sim;
    struct list link; /* in its node's */
    struct node *node;
    struct row *row;
    int spelling;
    int64_t begun_ms;
    uint64_t begun_step;
    bool answered;
    const struct version *version; /* that it was given */
    struct read *older;
};

/* What the command line asks of every run. */
struct plan {
    struct scenario fixed;
    const char *faults; /* names with commas between, or NULL to let the seed pick */
    bool trace;
};

struct sim {
    const struct plan *plan;
    uint64_t seed;
    struct random random;
    struct scenario scenario;
    struct config *config;
    struct tallies *tallies;

    int64_t now_ms;
    uint64_t step; /* orders what happens within a millisecond */
    struct timers events;
    bool is_winding_down; /* no more faults or traffic begin */

    struct node *nodes;

    struct server *primaries[SIM_MAX_SHARDS], *servers;
    int slot_shards[SIM_SLOTS];
    struct list blocked_calls, late_calls;
    int64_t slow_until_ms, lossy_until_ms, split_until_ms;

    struct row *rows;
    int row_count, row_capacity; /* the rows in between have never existed */
    struct meter queries_sent;
    unsigned fetch_count;
    int64_t origin_slow_until_ms, origin_down_until_ms, origin_hung_until_ms;

    struct event next_read, next_write, next_flood, next_fault, outage;
    struct read *reads;
    struct invalidation *invalidations; /* the newest first */
    int open_writes, open_faults;
    uint64_t fault_mask;

    /* What faults have done, as far as the promises' limits depend on it. */
    int64_t troubled_ms;     /* until when the fleet may feel the last one */
    int64_t windows_lost_ms; /* until when double-delete windows may have been forgotten */
    int64_t data_lost_ms;    /* the same, but by Redis */
    int64_t miscounted_ms; /* when a node that had too low a count of the fleet last sent a query */
    bool origin_has_failed;
    int64_t setback_ms; /* by how much Redis's clocks have been set back in all */
    uint64_t top_epoch; /* of the log; a server whose clock is behind may begin a lower one */
};

#define EACH_NODE(item, sim) \
    for (struct node *item = (sim)->nodes; item < (sim)->nodes + (sim)->scenario.nodes; item++)
#define EACH_ROW(item, sim) \
    for (struct row *item = (sim)->rows; item < (sim)->rows + (sim)->row_count; item++)

/* Runs one seed. A broken promise ends the program. */
void sim_run(const struct plan *plan, uint64_t seed, struct tallies *tallies);

/* Sets an event, or moves it. */
void sim_after(struct sim *sim, struct event *event, int64_t delay_ms,
               void (*happen)(struct sim *sim, void *subject), void *subject);
void sim_cancel(struct sim *sim, struct event *event);
void sim_pass(struct sim *sim, int64_t duration_ms);

/* From `low` to `high`, both included. */
static inline int64_t sim_between(struct sim *sim, int64_t low, int64_t high)
{
    return low + random_below(&sim->random, high - low + 1);
}

static inline bool sim_chance(struct sim *sim, int64_t percent)
{
    return random_below(&sim->random, 100) < percent;
}

static inline uint64_t sim_stamp(struct sim *sim)
{
    return ++sim->step;
}

/* ---- report.c ---- */

/* The arguments are evaluated only for a trace, so they must change nothing. */
#define TRACE(sim, ...) ((sim)->plan->trace ? report_trace(sim, __VA_ARGS__) : (void)0)
void report_trace(const struct sim *sim, const char *format, ...) PRINTF_LIKE(2);
void report_op(const struct sim *sim, const struct node *node, const struct shared_op *op,
               const char *fate);

/* `check` is the short name of what was broken. */
_Noreturn void report_violation(const struct sim *sim, const char *check, const char *format, ...)
    PRINTF_LIKE(3);

/* Counts something for the last report. Both names are static. */
struct tallies {
    struct count {
        const char *group, *name;
        uint64_t count;
    } slots[512];
};

void report_count(struct sim *sim, const char *group, const char *name, uint64_t count);
void report_tallies(struct tallies *tallies);

#define TALLY(sim, name) report_count(sim, "path", name, 1)
