/*
 * Threads for work that blocks. A job never waits: it gets an idle thread or a new one, so whoever
 * posts jobs bounds them. The thread that was idle last goes first, and the others can rest.
 */
#pragma once

#include "base/list.h"

struct crew;

/* `own` is each thread's own state, NULL at first. */
struct crew_work {
    const char *name;
    void (*run)(void *context, void **own, struct list *job);
    /* After `run`, or NULL. The thread already counts as idle, so it gets a job posted from here.
     */
    void (*done)(void *context, struct list *job);
    /* Frees a thread's state after a long idle time, and at the end. May be NULL. */
    void (*rest)(void *own);
    void *context;
};

struct crew *crew_create(const struct crew_work *work);

/* Any thread. Fails only if no thread can be started. */
bool crew_post(struct crew *crew, struct list *job);

/* Waits for the jobs that were posted. Nothing may post more. Accepts NULL. */
void crew_destroy(struct crew *crew);
