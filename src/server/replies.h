/*
 * Keeps a client's replies in order. A command that cannot answer at once takes a place in the
 * queue, and the replies of later commands collect behind it. For the client's worker only.
 */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

struct pending;

struct pending_kind {
    /*
     * Called at the front of the queue. Writes the whole reply and returns true, or writes nothing
     * and returns false; its owner then calls worker_schedule when there is news. NULL for one that
     * has no reply, and is released before the client can see the reply ahead of it.
     */
    bool (*write)(struct pending *pending, struct buffer *out);
    /* The reply has been written, or the client has gone. */
    void (*release)(struct pending *pending);
};

struct pending {
    const struct pending_kind *kind;
    size_t size;    /* the memory that it stands for */
    bool exclusive; /* while this is set, no later command starts */

    struct list link;
    struct buffer following; /* the replies between this one and the next that is pending */
};

struct replies {
    struct list queue;
    size_t size; /* of every pending, and what follows each but the last */
};

void replies_add(struct replies *replies, struct pending *pending);

/* NULL if no reply is pending. */
static inline struct pending *replies_last(const struct replies *replies)
{
    return list_owner(&replies->queue, replies->queue.previous, offsetof(struct pending, link));
}

/* Moves the replies that are ready to `out`, until that holds `enough` bytes. */
void replies_drain(struct replies *replies, struct buffer *out, size_t enough);

void replies_clear(struct replies *replies);
