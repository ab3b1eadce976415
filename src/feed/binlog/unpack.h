/* MariaDB's compressed events and MySQL's compressed transactions, in bounded memory. */
#pragma once

#include "base/buffer.h"
#include "feed/binlog/event.h"

enum {
    UNPACK_MAX_EVENT = 32 << 20
};

/* All zeros to begin with. */
struct unpacker {
    struct buffer inflated, window;
    struct ZSTD_DCtx_s *zstd;
};

void unpack_free(struct unpacker *unpacker);

/* The compressed end of an event. The result lasts until the next call. */
bool unpack_tail(struct unpacker *unpacker, struct text packed, struct text *plain);

/* Passes on each event of a transaction. False if some of it could not be read. */
bool unpack_transaction(struct unpacker *unpacker, struct cursor *body,
                        void (*take)(void *context, struct event *event), void *context);
