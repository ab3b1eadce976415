/* Sends commands whose replies reach the client untouched, as they arrive. */
#pragma once

#include "server/proxy/trip.h"

/* After trip_clear_way. Of `count` commands, the last one's reply is the client's. */
void relay_send(const struct call *call, const struct way *way, struct text request, size_t count);

/* Writes a command as Redis takes it. */
void relay_write_words(struct buffer *out, const struct text *words, size_t count);

/* The same, in the proxy's scratch buffer; the call's own bytes if they will do. NULL data for lack
 * of memory. */
struct text relay_encode(const struct call *call, const struct text *words, size_t count);
