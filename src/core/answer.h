/* Every request is answered here: once, and by its deadline. */
#pragma once

#include "core/memory.h"

void answer_init(struct cache *cache);

/* Puts a request in a list of those that wait for something, and starts its deadline. */
void answer_later(struct cache *cache, struct request *request, struct list *waiting);

/* Answers a request, waiting or not. It takes its own share of `storage`. */
void answer_give(struct request *request, struct answer answer, struct blob *storage);

/* `cause` is borrowed, and NULL means that memory ran out. `cache` may be NULL. */
void answer_error(struct cache *cache, struct request *request, enum answer_status status,
                  struct blob *cause);

void answer_failure(struct cache *cache, struct request *request, enum answer_status status,
                    const char *message);

/* For a read that the origin cannot serve: a stale value, else the fallback, else the error. */
void answer_degraded(struct cache *cache, const struct name *name, struct request *request,
                     enum answer_status status, struct blob *cause);
