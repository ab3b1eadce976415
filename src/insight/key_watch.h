/* What the workers' samples say of the keys. For the insight's thread. */
#pragma once

#include "insight/big_keys.h"
#include "insight/sketch.h"
#include "insight/trace.h"

struct event_base;

struct key_watch {
    struct config *config;
    struct key_router *router;
    struct mailbox *wake;
    struct sampler *samplers;
    int64_t now_ms, slice_ms;

    struct sketch *hot, *missed;
    struct trace *trace;
    struct big_keys *big;
};

/* NULL for lack of memory. */
struct key_watch *key_watch_create(struct event_base *base, struct config *config);
void key_watch_destroy(struct key_watch *watch);

/* Before the insight's thread starts. The sampler lasts as long as the watch. */
struct sampler *key_watch_add_sampler(struct key_watch *watch);

void key_watch_reload(struct key_watch *watch, struct config *config);

/* Takes in the samples so far. Call it every second, and before looking at anything. */
void key_watch_update(struct key_watch *watch);
