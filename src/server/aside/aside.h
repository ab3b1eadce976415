/*
 * Aside caches, as a worker sees them. Their keys are Redis's, and the proxy passes every command
 * on, except GET and MGET while a copy or a shared fetch can answer. docs/aside.md is the manual.
 *
 *   aside.c     keeps a client's reads and writes in order, and forgets what it writes
 *   rewrite.c   jitter, and UNLINK for DEL
 *   service.c   the thread that fetches keys and hears of their changes
 *   desk.c      its decisions, with deletion.c
 *   runner.c    takes its tasks to Redis
 */
#pragma once

#include "base/random.h"
#include "core/copy.h"
#include "server/command.h"

/* Keys as bits of their hashes: it may hold keys that were never put in. */
typedef uint64_t key_mask;

/* What some commands do to aside caches. */
struct aside_effects {
    struct buffer keys; /* each a struct written, and then its bytes */
    key_mask mask;
    void *filled;  /* the place in `told_nil` of its one key, or NULL */
    bool is_blind; /* they may write keys that they do not name */
    bool flushes;
};

struct aside_session {
    key_mask reading; /* good while the session has open reads */
    /* So are these: hashes of keys with `wait` that it was told are nil, and of the last fetch. */
    struct buffer told_nil;
    uint64_t last_fetched;
    /* Unanswered writes, in two generations, so that a steady stream does not fill the mask. */
    struct {
        key_mask mask;
        size_t count;
    } older, newer;
    int64_t doubt_ms; /* when its last blind write was answered */

    struct aside_effects queued; /* of the open transaction */
    bool has_queued_select;
    int64_t queued_database;
    struct random random;
};

void aside_session_free(struct aside_session *session);

/* For any call but a read, if there are aside caches: has `run` run it, perhaps rewritten. */
void aside_run(const struct call *call, void (*run)(const struct call *call));

enum aside_verdict {
    ASIDE_NOT_MINE,
    ASIDE_POSTPONED,
    ASIDE_READS, /* through aside_find and aside_fetch */
};

/* For a call with COMMAND_COPIES, whose keys are not all in memory. */
enum aside_verdict aside_judge_read(const struct call *call);

/* Like hit_find, for such a call and any key. */
bool aside_find(const struct call *call, struct text key, uint64_t hash, struct answer *answer);

/* Like worker_send. Returns whether the value will be shared with the read before. */
struct errand;
bool aside_fetch(const struct call *call, struct errand *errand);

/* A fetch has been answered nil. */
void aside_note_nil(const struct call *call, struct text key);

/* ---- rewrite.c ---- */

/* Writes the command that is to go instead, if any, for a call that writes an aside cache's key. */
void aside_rewrite(const struct call *call, struct buffer *out);
