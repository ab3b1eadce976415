/*
 * The double-delete windows of recently invalidated keys, in a table of fixed size. A crowded
 * bucket gives all its keys the window of one that it had to drop: an extra load, never a stale
 * one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct windows {
    struct window_bucket *buckets;
    size_t count;
    int64_t last_end_ms;
};

bool windows_init(struct windows *windows, size_t size_bytes);
void windows_free(struct windows *windows);

void windows_open(struct windows *windows, uint64_t hash, int64_t end_ms, int64_t now_ms);

/* The end of a key's window. It has none if that is not after `now_ms`. */
int64_t windows_end_ms(const struct windows *windows, uint64_t hash, int64_t now_ms);
