/* Sends commands whose replies reach the client untouched, as they arrive. */
#pragma once

#include "server/proxy/trip.h"

/* After trip_clear_way. Of `count` commands, the last one's reply is the client's. */
void relay_send(const struct call *call, const struct way *way, struct text request, size_t count);

/* The same for the call as it is. `note` is sample_command's, or empty. */
void relay_send_call(const struct call *call, const struct way *way, struct text note);

/* Writes a command as Redis takes it. */
void relay_write_words(struct buffer *out, const struct text *words, size_t count);

/* The same, in the proxy's scratch buffer; the call's own bytes if they will do. NULL data for lack
 * of memory. */
struct text relay_encode(const struct call *call, const struct text *words, size_t count);

/* Writes the call with a number in place of words[at]. */
void relay_write_renumbered(struct buffer *out, const struct call *call, size_t at, int64_t number);

/* What has been written, as a request: NULL data if memory ran out. */
static inline struct text relay_request(const struct buffer *written)
{
    return written->failed ? (struct text){0} : buffer_text(written);
}
