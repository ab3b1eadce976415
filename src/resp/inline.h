/* Splits a command that a person typed into words, by Redis's rules for quotes and escapes. */
#pragma once

#include "base/buffer.h"

/*
 * Counts the words of `line` and stores the first `room`. Their bytes are added to `bytes`, which
 * already has room for the line. Returns false if the quotes do not balance.
 */
bool resp_split_inline(struct text line, struct buffer *bytes, struct text *words, size_t room,
                       size_t *count);
