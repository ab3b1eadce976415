/*
 * The shared tier and the change log, as the core sees them: operations that something else
 * carries out, on Redis or on the simulator's model of it. This file is the contract of both.
 *
 * The core owns each operation. The executor fills in its results and hands it back exactly once,
 * soon: a server that does not answer means SHARED_FAILED. It never repeats what may have run.
 * Operations may overtake each other, and one that failed may still take effect, at any later time.
 * Each is atomic on one server, and all its times are durations on that server's clock.
 *
 * A server's *identity* names its history. It changes whenever the server may have lost writes
 * that were acknowledged for keys that it now holds: on a restart, a failover or a slot's import.
 */
#pragma once

#include "base/blob.h"
#include "base/list.h"
#include "base/moment.h"
#include "core/fence.h"

enum shared_kind {
    SHARED_GET, /* these four are a struct entry_op */
    SHARED_LEASE,
    SHARED_RENEW,
    SHARED_FILL,
    SHARED_INVALIDATE, /* struct invalidate_op */
    SHARED_SYNC,       /* these two are a struct state_op */
    SHARED_CLEAR,
    SHARED_FOLLOW,   /* struct follow_op */
    SHARED_WITNESS,  /* struct witness_op */
    SHARED_ROLL,     /* struct roll_op */
    SHARED_FEED,     /* struct feed_op */
    SHARED_DISCLAIM, /* no more than a struct shared_op */
};

enum shared_status {
    SHARED_OK,
    SHARED_REFUSED, /* the server answered, and the operation's condition did not hold */
    SHARED_FAILED,
};

struct core;

struct shared_op {
    enum shared_kind kind;
    enum shared_status status;
    struct list link;                                      /* the executor's */
    void (*done)(struct core *core, struct shared_op *op); /* the core's */
};

/* ---- Entries ---- */

struct shared_value {
    enum {
        SHARED_NOTHING,
        SHARED_ABSENT,
        SHARED_PRESENT
    } kind;
    struct blob *bytes; /* if SHARED_PRESENT; the operation owns it */
    int64_t life_ms;    /* from the moment of its lease, or TIME_NEVER */
    bool provisional;   /* its life ends with a double-delete window */
    enum fence fence;
};

/*
 * An entry has a version, a tag, the identity under which it was leased, and optionally a lease, a
 * value with the spelling that it was loaded for, and a double-delete window. A missing or foreign
 * entry, and one that holds only a window, has version 0.
 *
 * GET writes nothing and is never refused. It sets `version` and `tag`. If the entry was leased
 * under the server's present identity it also sets `leased`, and if the value is whole, no larger
 * than `max_bytes` and for this `spelling`, `value` and `age_ms`. The value may be past its life.
 * The executor adds the `topology`, as for a state_op.
 *
 * LEASE is refused unless the entry's version is 0 or `version`. It gives the entry the version
 * `token`, the `tag`, the server's identity and a lease for `lease_ms`. The value stays only with
 * `keep_value`, and if tag and identity are as they were. The window stays, and `window_ms` is set
 * to what is left of it.
 *
 * RENEW and FILL are refused unless the version is `token` and the lease has not run out. RENEW
 * makes the lease end `lease_ms` from now; 0 releases it. FILL ends the lease, makes the version
 * `token` + 1 and replaces the value, whose age counts from the LEASE. Tag, identity and window
 * stay. A value is kept for its life and then `grace_ms`; an entry goes when nothing in it is left.
 */
struct entry_op {
    struct shared_op op;
    struct text key; /* folded */
    struct text spelling;
    uint64_t version, tag, token, topology;
    int64_t lease_ms, window_ms, grace_ms;
    int64_t age_ms; /* never less than the true age when the core issued the GET */
    size_t max_bytes, compress_bytes;
    bool leased, keep_value;
    struct shared_value value;
};

/* ---- The log ---- */

/*
 * One server holds the log and the *state*: the log's epoch and last sequence number, the identity
 * under which they were written, a base generation, a generation for each cache that was cleared,
 * the windows of those clears, a count of clears, and the claims (claim.h). Each record takes the
 * next sequence number, and the oldest are trimmed away.
 *
 * A *new epoch* is a number never used before, and as a rule a larger one. It empties the log but
 * for a first record, of kind RECORD_START and sequence 1, and stores the server's identity. It
 * raises the count of clears to at least its own number, so that a count that was lost is not used
 * again. A *reset* is a new epoch with the base generation `token` and no cache generations or
 * windows. Every operation with a `token` first resets if the log or the state is missing or
 * foreign.
 */
struct log_position {
    uint64_t epoch, sequence;
};

struct shared_key {
    struct text key; /* folded */
    int64_t window_ms;
};

enum {
    SHARED_MAX_KEYS = 256
};

/*
 * With `erase`, replaces each key's entry by a window of `window_ms`, or by nothing. Then, with
 * `append`, adds a RECORD_KEY for each. On a cluster, `erase` comes with one key and no `append`.
 */
struct invalidate_op {
    struct shared_op op;
    bool erase, append;
    uint64_t sender, token;
    const struct shared_key *keys;
    size_t count;
};

struct shared_generation {
    struct text cache; /* these two are given */
    uint64_t claim;
    bool has_lapsed;
    uint64_t generation; /* 0 if it has not been cleared since the last reset */
    int64_t window_ms;   /* what is left of its own window or the base's, whichever is more */
};

/*
 * SYNC reports the state. If that was written under another identity it is refused, and sets only
 * `clustered`; unless `repair` is set. Repair begins a new epoch if `vouched` is set and the count
 * of clears is at least `vouched_clears`, and otherwise resets; if `vouched` is set, after raising
 * the count to that.
 *
 * CLEAR resets if the identity differs. It then makes `token` the generation of `cache`, or with an
 * empty name the base generation, with a window of `window_ms`; counts one clear; adds a
 * RECORD_CLEAR; and reports the state.
 *
 * After a reset every claim holds. A report lets all lapse but those that it is given, and CLEAR
 * renews those of the caches that it clears. DISCLAIM lets all lapse, and makes no state.
 */
struct state_op {
    struct shared_op op;
    uint64_t sender, token;
    bool repair, vouched;
    uint64_t vouched_clears;
    struct text cache;
    int64_t window_ms;

    struct log_position last;
    uint64_t base, clears;
    struct shared_generation *generations;
    size_t generation_count;
    bool clustered;
    uint64_t topology; /* a digest of the last known identity of every primary */
};

struct log_record {
    struct log_position position;
    enum {
        RECORD_START,
        RECORD_KEY,
        RECORD_CLEAR,
        RECORD_UNKNOWN /* damaged, or of a later format */
    } kind;
    uint64_t sender;
    struct text name; /* a folded key, or a cache's name */
    int64_t window_ms;
};

/*
 * Gives some of the records that the log now has after `after`, in order of position. With none,
 * it first waits a moment for one. It may skip what was trimmed or lost, and says nothing of that.
 */
struct follow_op {
    struct shared_op op;
    struct log_position after;
    const struct log_record *records;
    size_t count;
    struct blob *storage; /* holds the records and their names; the operation owns it */
};

enum {
    SHARED_WITNESSES = 8
};

/*
 * A cluster keeps copies of the count of clears in slots spread evenly over its range, so that the
 * log's failover need not void the other shards' entries. With `write`, raises witness `index` to
 * at least `clears` and stores its server's identity. Otherwise sets `clears`, to 0 if the witness
 * is missing, and `intact` if it was written under its server's present identity.
 */
struct witness_op {
    struct shared_op op;
    unsigned index;
    bool write, intact;
    uint64_t clears;
};

/*
 * Puts `member` on the fleet's roll for `life_ms`, and sets `nodes` to how many are on it. The roll
 * lies beside the log, and may be lost at any time.
 */
struct roll_op {
    struct shared_op op;
    uint64_t member;
    int64_t life_ms;
    uint32_t nodes;
};

/*
 * For each feed the state has a lease, a checkpoint, and the moment up to which that is complete,
 * on this server's clock. A reset loses all three, and a new epoch all but the checkpoint.
 * A new holder starts without the moment.
 *
 * FEED is refused if the state was written under another identity. If `holder` is the last to have
 * taken the lease, and `epoch` is the log's, it stores `checkpoint`, if there is one, and raises
 * the moment to `complete_ms`, though not past the present. Then `holder` gets the lease for
 * `lease_ms` unless another's is running; 0 gives up its own. Last, it sets `held`, `epoch`,
 * `now_ms`, `complete_ms` (0 for none) and `stored` (NULL for none). The operation owns both blobs.
 */
struct feed_op {
    struct shared_op op;
    uint64_t feed, holder, token, epoch;
    int64_t lease_ms, complete_ms, now_ms;
    struct blob *checkpoint, *stored;
    bool held;
};
