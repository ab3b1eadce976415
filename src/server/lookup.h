/*
 * Gets the answers for a command's keys: from memory at once if it can, else from the engine,
 * holding the reply's place meanwhile. If any key fails, the whole reply is that error.
 */
#pragma once

#include "core/request.h"
#include "server/command.h"

/* Writes the reply for an answer that is ANSWER_OK or ANSWER_ABSENT. */
typedef void answer_writer(const struct call *call, const struct answer *answer);

/* Reads the key in words[1]. */
void lookup_one(const struct call *call, answer_writer *write);

/* The value, or nil. */
answer_writer lookup_write_value;

/* lookup_one with that writer, but it spares a large hit its copy. */
void lookup_value(const struct call *call);

/* Reads every argument as a key, and replies with an array. */
void lookup_each(const struct call *call, answer_writer *write);

/*
 * Makes a request of every argument, and replies with how many were ANSWER_OK. No later command
 * sees what an invalidation removes, and a key that fails does not spare the others.
 */
void lookup_count(const struct call *call, enum request_kind kind);

/* Makes a request of words[1] that memory never answers. */
void lookup_request(const struct call *call, enum request_kind kind, answer_writer *write);
