/* The engine's own thread: it keeps the core's timer, and talks to Redis. */
#pragma once

#include "base/list.h"
#include "base/log.h"
#include "config/config.h"

struct loop;

/* `report` runs on that thread with finished operations, and with none when the timer is due. */
struct loop *loop_start(const struct config *config, const struct log *log,
                        void (*report)(void *context, struct list *ops), void *context,
                        struct error *error);

/* Reports every open operation as failed, and frees the loop. Accepts NULL. */
void loop_stop(struct loop *loop);

/* Waits for the first attempt to reach Redis, if there is one. */
void loop_await_redis(struct loop *loop, int wait_ms);

/*
 * Takes operations, and makes the timer due by `next_ms`. Any thread. If it returns true, call
 * loop_send, after letting go of any lock that `report` takes.
 */
bool loop_queue(struct loop *loop, struct list *ops, int64_t next_ms);
void loop_send(struct loop *loop);
