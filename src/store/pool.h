/*
 * All of the store's memory: blocks of whole pages, straight from the kernel, so that what is
 * counted is what is resident. The count never passes the budget. A retired block stays readable
 * until every reader that might have seen it has left its epoch.
 *
 * Everything but pool_read_begin and pool_read_end is for the writer.
 */
#pragma once

#include "base/list.h"

#include <ck_epoch.h>
#include <stdatomic.h>
#include <stdint.h>

enum block_kind {
    BLOCK_DENSE,  /* a power of two, aligned to its size; reused, and put on huge pages */
    BLOCK_SPARSE, /* any size; its pages go back to the kernel as soon as it is free */
};

enum {
    POOL_ORDERS = 64
};

/* The start of every block. */
struct block {
    struct chunk *chunk;
    size_t size;
    union {
        ck_epoch_entry_t retirement;
        struct list spare_link;
    };
};

struct pool {
    _Alignas(CK_MD_CACHELINE) ck_epoch_t epoch;
    ck_epoch_record_t writer;
    size_t budget_bytes, page_bytes;
    size_t used_bytes, retired_bytes, spare_bytes;
    size_t retirements; /* ever */
    bool stalled;       /* a reader has outlasted one wait, and nothing has been freed since */
    struct list open_chunks[2][POOL_ORDERS], full_chunks;
    struct list spares[POOL_ORDERS];
};

/* `fixed_bytes` is what the owner has allocated by itself. */
void pool_init(struct pool *pool, size_t budget_bytes, size_t fixed_bytes);

/* Frees every block and reader. */
void pool_free(struct pool *pool);

/* `size` includes the header. A sparse block is zeroed. NULL if the budget or the kernel refuses.
 */
void *pool_take(struct pool *pool, enum block_kind kind, size_t size);

/* Call it once no reader can newly find the block. */
void pool_retire(struct block *block);

/* Frees a bounded part of what is retired or spare. Returns whether some is left. */
bool pool_tidy(struct pool *pool);

static inline size_t pool_resident_bytes(const struct pool *pool)
{
    return pool->used_bytes + pool->retired_bytes + pool->spare_bytes;
}

/* A reader is closed with ck_epoch_unregister. */
ck_epoch_record_t *pool_reader_open(struct pool *pool);

/* ThreadSanitizer cannot see the order that Concurrency Kit's assembly gives, so it is told. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define POOL_READS_END(epoch) __tsan_release(epoch)
#define POOL_READS_HAVE_ENDED(epoch) __tsan_acquire(epoch)
#else
#define POOL_READS_END(epoch) (void)0
#define POOL_READS_HAVE_ENDED(epoch) (void)0
#endif

static inline void pool_read_begin(ck_epoch_record_t *reader)
{
    ck_epoch_begin(reader, NULL);
}

static inline void pool_read_end(ck_epoch_record_t *reader)
{
    POOL_READS_END(reader->global);
    ck_epoch_end(reader, NULL);
}
