/*
 * Visits every key of every database of every primary, by SCAN. It blocks, holds one page of keys
 * at a time, and rests for as long as Redis has worked. It reads no value.
 */
#pragma once

#include "config/config.h"

struct walked_key {
    struct text name;
    int64_t database;
    int64_t ttl_ms; /* if asked for; TIME_NEVER for none */
    /* Only of a key that may be large. `bytes` is a string's length, or else the memory in use. */
    struct text type;
    int64_t bytes, elements;
};

struct walk_options {
    bool reads_ttl;
    int64_t measured_bytes;  /* keys that take this much memory are measured; 0 for none */
    int64_t keys_per_second; /* 0 for no limit */
    void (*visit)(void *context, const struct walked_key *key);
    void *context;
};

/* Fails if some primary could not be walked to its end. */
bool redis_walk(const struct config *config, const struct walk_options *options,
                struct error *error);
