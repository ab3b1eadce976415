/* The origins of one configuration, each with the threads that run its batches. */
#pragma once

#include "origin/origin.h"

struct sources;

/* `done` gets each batch back, on the thread that ran it. */
struct sources *sources_open(const struct config *config, const struct origin_loader *loader,
                             const struct log *log,
                             void (*done)(void *context, struct batch *batch), void *context,
                             struct error *error);

/* Returns false, with the batch marked as failed, if it cannot start. */
bool sources_run(struct sources *sources, struct batch *batch);

void sources_interrupt(struct sources *sources);

/* Waits for the batches that are running. Accepts NULL. */
void sources_close(struct sources *sources);
