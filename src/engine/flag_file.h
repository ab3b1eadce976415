/*
 * The durable flag (core/flag.h) in `state_dir`, for one thread at a time.
 *
 * It is the file `undelivered-N`, which holds "seawall-flag 1 " (the format's version) and then 0
 * or 1; anything else counts as set. It is rewritten in place, so setting it needs no free space. A
 * second line, "seawall-roll 1 MEMBER NODES", has the node's name on the fleet's roll and the last
 * count of the fleet. A node locks the first file that no other has, and takes over the flags that
 * dead nodes left.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct flag_file {
    const char *folder;
    _Atomic int fd; /* -1 while the folder cannot be written */
};

/*
 * Sets `is_set` even if it fails. A folder that cannot be opened may hide a flag, and so counts as
 * set, unless it neither exists nor `is_expected` to.
 */
bool flag_file_open(struct flag_file *file, const char *folder, bool is_expected, bool *is_set,
                    struct error *error);

/* If opening failed, tries that again first. `found_set` is an earlier run's flag, found so. */
bool flag_file_write(struct flag_file *file, bool is_set, bool *found_set, struct error *error);
void flag_file_close(struct flag_file *file);

/* These two do what they can, and may run beside a write of the flag. A roll that is missing or of
 * another version leaves the arguments as they were. */
void flag_file_read_roll(const struct flag_file *file, uint64_t *member, uint32_t *nodes);
void flag_file_write_roll(const struct flag_file *file, uint64_t member, uint32_t nodes);
