/* What the files behind seawall.h share. */
#pragma once

#include "engine/engine.h"

#include <pthread.h>
#include <seawall.h>

/* A thread that calls the instance. */
struct caller {
    struct hit_reader *reader;
    struct batch *loading; /* while the thread is inside the loader */
    pthread_t thread;
    struct list link;
};

struct sw_instance {
    pthread_key_t caller_key;
    struct engine *engine;
    sw_options options;
    struct origin_loader loader;
    pthread_mutex_t lock; /* guards the callers */
    struct list callers;
};

struct caller *library_add_caller(sw_instance *instance);

/* The calling thread's, or NULL if memory ran out. */
static inline struct caller *library_caller(sw_instance *instance)
{
    struct caller *caller = pthread_getspecific(instance->caller_key);
    return caller ? caller : library_add_caller(instance);
}

/* Returns `status`, with `cause` copied to the user's error. */
sw_status library_fail(sw_error *error, sw_status status, struct text cause);

/* The origin_loader behind the user's callbacks. Its context is the instance. */
void library_load(void *context, struct batch *batch);
