/* Turns the operations of core/shared.h into commands, and replies into their results. No I/O. */
#pragma once

#include "redis/entry_format.h"
#include "redis/keyspace.h"

enum {
    /* How long a FOLLOW waits. Redis adds up to a tick of its timer, which is 100 ms by default. */
    FOLLOW_BLOCK_MS = 100
};

/* What writing a command needs to know. */
struct operation_writer {
    struct buffer *out;
    const struct keyspace *keyspace;
    struct entry_codec *codec;
    uint64_t identity; /* the server's */
    bool with_source;  /* the server lacks the script */
};

/* These two are for any operation but a GET. Each such operation is one command. */
void operation_write(const struct operation_writer *writer, const struct shared_op *op);
enum shared_status operation_read(struct shared_op *op, struct text reply);

/*
 * Writes `count` GETs as one MGET, or if `apart` as an MGET each, and then TIME. Unlike GET, MGET
 * reads a key of another type as nil. Returns the number of commands.
 */
unsigned operation_write_gets(const struct operation_writer *writer, const struct list *ops,
                              unsigned count, bool apart);

/* Reads the reply to TIME, or gives -1. */
int64_t operation_read_time_us(struct text reply);
