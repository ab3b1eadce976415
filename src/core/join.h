/* A reader's way to its value: from memory, or by joining a flight that is young enough for it. */
#pragma once

#include "core/flight.h"

/* Answers a valid read from memory, or joins it to a flight. */
void join_read(struct cache *cache, const struct name *name, struct request *request);

/* Loads a key in the background, unless its value is in memory and not yet due. */
void join_refresh(struct cache *cache, const struct name *name);

/* Takes a flight out of the table, and joins its late readers to another. */
void join_pass_on_late_readers(struct flight *flight);

/* Answers a reader whose deadline has passed. That may end its flight. */
void join_expire(struct flight *flight, struct request *request);
