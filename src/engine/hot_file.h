/*
 * The list of hot keys in `state_dir`. The file `hot-keys` is the line "seawall-hot-keys 1" and
 * then records, hottest first: a cache's fingerprint (8 bytes), a key's size (2), both
 * little-endian, and the key. It is replaced whole. A list that is damaged or of another version
 * reads as shorter.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

void hot_file_append(struct buffer *records, uint64_t fingerprint, struct text key);

/* Takes a record from the front of `records`, or returns false. */
bool hot_file_next(struct text *records, uint64_t *fingerprint, struct text *key);

/* Leaves `records` empty if there is no list. */
void hot_file_read(const char *folder, struct buffer *records);
bool hot_file_write(const char *folder, struct text records, struct error *error);
