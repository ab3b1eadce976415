/* A batch of flights at the origin: how it is made, and what its result does to them. */
#pragma once

#include "core/dispatch.h"

struct query {
    struct batch batch;
    struct cache *cache;
    enum lane lane;
    int64_t sent_us, sent_ms;
    struct list flights; /* in the order of the loads */
    struct load loads[];
};

/* Takes the first `count` flights of a lane. NULL if memory runs out. */
struct batch *query_create(struct cache *cache, enum lane lane, size_t count);

/* Frees the query. */
void query_finish(struct query *query);

void query_learn_schema(struct cache *cache, const struct batch *batch);
