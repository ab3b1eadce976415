/*
 * The decisions of aside caches, with no I/O: who shares a fetch, what is kept, who is told nil and
 * who is held, and when a key is deleted again. Events go in; tasks and events for the copies
 * come out through the ports. One thread at a time.
 */
#pragma once

#include "base/map.h"
#include "base/timer.h"
#include "core/copy.h"
#include "core/key.h"
#include "server/aside/task.h"
#include "server/metrics.h"

/* A read that memory did not answer. The desk frees it. */
struct aside_read {
    struct request *request;
    struct copy_scope scope;
    uint64_t reader; /* its connection, among all of the fleet's */
    struct list link;
    int64_t arrived_ms;
    bool is_twin; /* its connection had an earlier read of the key open */
};

struct desk_ports {
    void (*send)(void *context, struct task *task);
    void (*tell)(void *context, const struct copy_event *event);
    /* The key's ticket (core/copy.h), or 0 while changes are not heard. */
    uint64_t (*ticket)(void *context, struct text key);
    int64_t (*now_ms)(void *context);
    void *context;
};

struct desk {
    struct desk_ports ports;
    const char *namespace;
    uint64_t seed;
    struct tally *tally;
    const struct key_router *router; /* the owner replaces it at a reload */

    struct timers timers; /* the owner fires them */
    struct map fetches;
    struct list deletions; /* those that wait for their time, oldest first */
    size_t deletion_bytes;
    bool is_closing;
};

/* For a desk whose public fields are set. */
bool desk_init(struct desk *desk);
void desk_free(struct desk *desk);

void desk_read(struct desk *desk, struct aside_read *read);

/* Redis has said that the key changed, in some database. */
void desk_changed(struct desk *desk, struct text key);

/* A client of this node has written the key, or deleted it. */
void desk_written(struct desk *desk, int64_t database, struct text key, bool is_deleted);

/* Sends the second deletes now, since the node is stopping. */
void desk_close(struct desk *desk);

/* ---- Between the desk's own files ---- */

static inline int64_t desk_now_ms(const struct desk *desk)
{
    return desk->ports.now_ms(desk->ports.context);
}

/* Deletes a key after a while, and for some time tries again if Redis does not take it. */
void desk_delete(struct desk *desk, int64_t database, struct text key, int64_t delay_ms);
