/* The log's records as Redis holds them. docs/redis.md gives the layout. */
#pragma once

#include "base/buffer.h"
#include "core/shared.h"

/* Writes a RECORD_KEY or a RECORD_CLEAR as one argument of a command. */
void record_format_write(const struct log_record *record, struct buffer *out);

/* Sets a FOLLOW's results from XREAD's reply. Fails if it is not one, or memory runs out. */
bool record_format_read_all(struct follow_op *follow, struct text reply);
