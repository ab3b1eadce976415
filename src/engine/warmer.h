/*
 * A thread that warms a node from its saved list of hot keys, one batch at a time and behind every
 * reader, and then keeps that list up to date.
 */
#pragma once

#include "engine/engine.h"

struct warmer;

/* Reads the configuration only until it returns, but for `state_dir`. NULL sets errno. */
struct warmer *warmer_start(struct engine *engine, const struct config *config,
                            const struct log *log);

/* Saves the list, unless it is still warming. Accepts NULL. */
void warmer_stop(struct warmer *warmer);
