/*
 * One connection to one server, for the event loop's thread. Commands written during one turn of
 * the loop leave together, and their replies come back in order. It never sends anything twice.
 *
 * Its timeout goes by progress: it fails when it has work outstanding and the server gives no byte
 * for `timeout_ms`. A long queue on a busy server is therefore no failure.
 */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "redis/settings.h"

struct pipeline;

/* Some commands and the wait for their replies. */
struct exchange {
    /*
     * Called once, with all the replies, or with NULL data if the connection has ended. It may send
     * more and may abort the pipeline, but not close it.
     */
    void (*answer)(struct exchange *exchange, struct text replies);
    unsigned replies;
    int64_t patience_ms; /* on top of the timeout */

    struct list link; /* the pipeline's from here on */
    uint64_t start, end;
};

/* Called at most once, from the loop. It must close the pipeline. */
typedef void pipeline_mourner(void *context, const char *cause);

/* Commands may be sent at once, and wait for the connection. NULL sets errno. */
struct pipeline *pipeline_open(struct event_base *base, const struct redis_settings *settings,
                               const struct endpoint *endpoint, pipeline_mourner *failed,
                               void *context);

/* RESP3 pushes that come between exchanges go to `hear`, with the context of the pipeline. */
void pipeline_listen(struct pipeline *pipeline, void (*hear)(void *context, struct text push));

/* Answers what is outstanding with NULL. Accepts NULL. */
void pipeline_close(struct pipeline *pipeline);

/* Write the commands here, then call pipeline_send. */
struct buffer *pipeline_output(struct pipeline *pipeline);
void pipeline_send(struct pipeline *pipeline, struct exchange *exchange);

/* Makes the pipeline fail soon. It sends and delivers nothing more. */
void pipeline_abort(struct pipeline *pipeline, const char *cause);

/* ---- For an owner that keeps track of replies and of time itself, instead of exchanges ---- */

/* Returns how much of the input it has used; the rest comes again with more. */
typedef size_t pipeline_reader(void *context, struct text input);
void pipeline_tap(struct pipeline *pipeline, pipeline_reader *read);

/* Sends what has been written to the output. */
void pipeline_flush(struct pipeline *pipeline);

/* Stops or resumes reading. */
void pipeline_pause(struct pipeline *pipeline, bool paused);

/* Tells the server, after all the output, that no more will come. */
void pipeline_finish(struct pipeline *pipeline);
