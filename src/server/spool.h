/* Bytes that wait their turn. All zeros is an empty spool, and an empty spool holds no memory. */
#pragma once

#include "base/buffer.h"

struct spool {
    struct buffer bytes; /* append here */
    size_t taken;
};

static inline size_t spool_size(const struct spool *spool)
{
    return spool->bytes.size - spool->taken;
}

static inline struct text spool_text(const struct spool *spool)
{
    return (struct text){buffer_text(&spool->bytes).data + spool->taken, spool_size(spool)};
}

static inline void spool_free(struct spool *spool)
{
    buffer_free(&spool->bytes);
    spool->taken = 0;
}

/* Drops bytes from the front. The rest moves only once as much has gone, so the cost is linear. */
static inline void spool_take(struct spool *spool, size_t size)
{
    spool->taken += size;
    if (spool_size(spool) == 0) {
        spool_free(spool);
    } else if (spool->taken > spool_size(spool)) {
        buffer_consume(&spool->bytes, spool->taken);
        spool->taken = 0;
    }
}
