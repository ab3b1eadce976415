/* The names of what a fleet keeps in Redis. docs/redis.md lists them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "core/shared.h"

struct keyspace {
    struct blob *entry_prefix, *log, *state, *roll, *witnesses[SHARED_WITNESSES];
    unsigned log_slot, witness_slots[SHARED_WITNESSES];
};

/* Free it even if this fails. */
bool keyspace_init(struct keyspace *keyspace, const char *namespace, struct error *error);
void keyspace_free(struct keyspace *keyspace);

/* Writes the name of a key's entry as one argument of a command. */
void keyspace_write_entry(const struct keyspace *keyspace, struct text key, struct buffer *out);

/* The slot of the keys that an operation touches on a cluster. */
unsigned keyspace_slot(const struct keyspace *keyspace, const struct shared_op *op);
