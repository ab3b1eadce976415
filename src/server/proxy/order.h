/* A command as the proxy sees it, and the functions that rules.c names. */
#pragma once

#include "server/proxy/job.h"

struct order {
    const struct call *call;
    struct proxy *proxy; /* NULL without Redis */
    struct traffic *traffic;
    const struct signature *signature;
    const struct rule *rule;

    /* Found only if there are caches or shards. */
    const struct text *keys;
    size_t key_count;
    size_t cached_count; /* how many of them are read through */
    struct way way;      /* its slot is that of the keys, ANY_SLOT or MANY_SLOTS */
};

/* dispatch.c */

/* The cache that reads this key through, or NULL. */
const struct cache_config *order_cache_of(const struct call *call, struct text key);

/* Replies with an error, which inside MULTI also dooms the transaction. Returns true. */
bool order_refuse(const struct call *call, const char *format, ...) PRINTF_LIKE(2);

/* What happens to a command whose rule has no `run`. */
bool order_forward(const struct order *order);

/* Has Seawall's own command run. */
bool order_keep(const struct order *order);

/* spread.c */

/* Whether the command may be sent now; else it has been postponed or refused. */
bool spread_clear_way(const struct order *order, const struct way *way);

/*
 * Sends these words as the order's command: to one server, key by key, or to every primary. While a
 * transaction is replayed, takes the result that EXEC gave instead.
 */
void spread_send(struct job *job, const struct order *order, const struct text *words,
                 size_t count);

/* The one reply to all that spread_send sent. */
struct text spread_result(struct job *job);

/* A finisher that writes that reply. */
bool spread_finish(struct job *job, struct buffer *out);

/* meeting.c */

/* Refuses a command that may not name the caches' keys that it does. */
bool meeting_refuse(const struct order *order);

/* Whether Seawall answers for the caches' keys of this command. */
bool meeting_applies(const struct order *order);

/* The command without the caches' keys, in the proxy's scratch buffer. */
size_t meeting_plain_words(const struct order *order, const struct text **words);

void meeting_run(const struct order *order);
bool meeting_flush(const struct order *order);

/* listing.c */
bool listing_refuse(const struct call *call);
bool listing_keys(const struct order *order);
bool listing_scan(const struct order *order);
bool listing_random(const struct order *order);

/* exec.c */
bool exec_queue(const struct order *order);
bool exec_run(const struct order *order);
bool exec_discard(const struct order *order);
bool exec_refuse_nested(const struct order *order);
bool exec_watch(const struct order *order);
bool exec_unwatch(const struct order *order);

/* While a transaction is replayed: passes on a result, or sets `given` and goes on with `take`. */
bool exec_replay(const struct call *call, bool (*take)(const struct call *call));

/* state.c */

/* Deals with what the client's own links demand of any command. Returns whether that is all. */
bool state_intercept(const struct order *order);

bool state_subscribe(const struct order *order);
bool state_unsubscribe(const struct order *order);
bool state_set(const struct order *order);
bool state_unblock(const struct order *order);
bool state_track(const struct order *order);
bool state_change(const struct order *order);
bool state_select(const struct order *order);
bool state_reset(const struct order *order);
bool state_wait(const struct order *order);

/* Runs a read of a cache's keys for a client that may keep a copy. */
bool state_read_tracked(const struct order *order, void (*run)(const struct order *order));

/* face.c */
bool face_info(const struct order *order);
bool face_describe(const struct order *order);
