/*
 * Blocks are cut from chunks of address space, each for one power of two. Only the pages that a
 * block asked for are resident, so a half-empty chunk wastes addresses and no memory. A dense chunk
 * is one huge page exactly while all of it is resident anyway. For the writer only.
 */
#include "store/pool.h"

#include <linux/mman.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    SPARSE_CHUNK_BYTES = 64 << 20,
    CHUNK_MAX_BLOCKS = 128,
    WAIT_YIELDS = 200,
    TIDY_BLOCKS = 16,
};

struct chunk {
    struct list link;
    struct pool *pool;
    char *base;
    enum block_kind kind;
    unsigned order, blocks, vacancies;
    uint8_t vacant[CHUNK_MAX_BLOCKS];
};

static size_t chunk_bytes(const struct chunk *chunk)
{
    return (size_t)chunk->blocks << chunk->order;
}

/* Of the aligned places, this takes the highest, where the kernel can join it to the last one. */
static char *map_aligned(size_t size)
{
    char *start = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    size_t after = (uintptr_t)start % HUGE_PAGE_BYTES, before = HUGE_PAGE_BYTES - after;
    munmap(start, before);
    if (after)
        munmap(start + before + size, after);
    madvise(start + before, size, MADV_NOHUGEPAGE);
    return start + before;
}

static struct chunk *chunk_create(struct pool *pool, enum block_kind kind, unsigned order)
{
    struct chunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return NULL;
    size_t fit = (size_t)(kind == BLOCK_DENSE ? HUGE_PAGE_BYTES : SPARSE_CHUNK_BYTES) >> order;
    *chunk = (struct chunk){.pool = pool, .kind = kind, .order = order};
    chunk->blocks = (unsigned)CLAMP(fit, 1, CHUNK_MAX_BLOCKS);
    chunk->base = map_aligned(chunk_bytes(chunk));
    if (!chunk->base) {
        free(chunk);
        return NULL;
    }
    for (unsigned i = chunk->blocks; i-- > 0;)
        chunk->vacant[chunk->vacancies++] = (uint8_t)i;
    list_append(&pool->open_chunks[kind][order], &chunk->link);
    pool->used_bytes += sizeof *chunk;
    return chunk;
}

static void chunk_destroy(struct chunk *chunk)
{
    chunk->pool->used_bytes -= sizeof *chunk;
    list_remove(&chunk->link);
    munmap(chunk->base, chunk_bytes(chunk));
    free(chunk);
}

static struct block *block_create(struct pool *pool, enum block_kind kind, unsigned order,
                                  size_t size)
{
    struct chunk *chunk = LIST_FRONT(&pool->open_chunks[kind][order], struct chunk, link);
    if (!chunk)
        chunk = chunk_create(pool, kind, order);
    if (!chunk)
        return NULL;
    struct block *block =
        (void *)(chunk->base + ((size_t)chunk->vacant[--chunk->vacancies] << order));
    *block = (struct block){.chunk = chunk, .size = size};
    if (chunk->vacancies == 0) {
        list_remove(&chunk->link);
        list_append(&pool->full_chunks, &chunk->link);
        if (kind == BLOCK_DENSE) {
            /* Before Linux 6.1 the second call fails, and the kernel does it in its own time. */
            madvise(chunk->base, chunk_bytes(chunk), MADV_HUGEPAGE);
            madvise(chunk->base, chunk_bytes(chunk), MADV_COLLAPSE);
        }
    }
    return block;
}

static void block_destroy(struct block *block)
{
    struct chunk *chunk = block->chunk;
    if (chunk->vacancies == 0) {
        list_remove(&chunk->link);
        list_append(&chunk->pool->open_chunks[chunk->kind][chunk->order], &chunk->link);
        if (chunk->kind == BLOCK_DENSE)
            madvise(chunk->base, chunk_bytes(chunk), MADV_NOHUGEPAGE);
    }
    chunk->vacant[chunk->vacancies++] = (uint8_t)(((char *)block - chunk->base) >> chunk->order);
    if (chunk->vacancies == chunk->blocks)
        chunk_destroy(chunk);
    else if (madvise(block, block->size, MADV_DONTNEED) != 0)
        memset(block, 0, block->size); /* the process has locked its memory */
}

static struct block *take_spare(struct pool *pool, unsigned order)
{
    struct block *block = LIST_FRONT(&pool->spares[order], struct block, spare_link);
    if (block) {
        list_remove(&block->spare_link);
        pool->spare_bytes -= block->size;
    }
    return block;
}

static void destroy_a_spare(struct pool *pool)
{
    unsigned order = POOL_ORDERS - 1;
    while (list_is_empty(&pool->spares[order]))
        order--;
    block_destroy(take_spare(pool, order));
}

static void reclaim(ck_epoch_entry_t *retirement)
{
    struct block *block = CONTAINER_OF(retirement, struct block, retirement);
    struct pool *pool = block->chunk->pool;
    POOL_READS_HAVE_ENDED(&pool->epoch);
    pool->retired_bytes -= block->size;
    pool->stalled = false;
    if (block->chunk->kind == BLOCK_SPARSE) {
        block_destroy(block);
        return;
    }
    list_prepend(&pool->spares[block->chunk->order], &block->spare_link);
    pool->spare_bytes += block->size;
}

/* A reader that has lost its processor gets one short wait; the writer never depends on it. */
static bool await_room(struct pool *pool, size_t size)
{
    if (pool->used_bytes + size > pool->budget_bytes)
        return false;
    for (int yields = 0;; yields++) {
        if (pool->retired_bytes)
            ck_epoch_poll(&pool->writer);
        if (pool->used_bytes + pool->retired_bytes + size <= pool->budget_bytes)
            return true;
        if (pool->stalled || yields == WAIT_YIELDS)
            break;
        sched_yield();
    }
    pool->stalled = true;
    return false;
}

void *pool_take(struct pool *pool, enum block_kind kind, size_t size)
{
    size = roundup(size, pool->page_bytes);
    unsigned order = 64 - (unsigned)__builtin_clzll(size - 1);
    size_t most = size + sizeof(struct chunk);
    if (!await_room(pool, most))
        return NULL;
    struct block *block = kind == BLOCK_DENSE ? take_spare(pool, order) : NULL;
    if (!block) {
        while (pool_resident_bytes(pool) + most > pool->budget_bytes)
            destroy_a_spare(pool);
        block = block_create(pool, kind, order, size);
    }
    if (block)
        pool->used_bytes += size;
    return block;
}

void pool_retire(struct block *block)
{
    struct pool *pool = block->chunk->pool;
    pool->used_bytes -= block->size;
    pool->retired_bytes += block->size;
    pool->retirements++;
    ck_epoch_call(&pool->writer, &block->retirement, reclaim);
}

/* Some spares stay, so that a steady load does not keep breaking up huge pages. */
static bool has_surplus(const struct pool *pool)
{
    return pool->spare_bytes > pool->used_bytes / 32;
}

bool pool_tidy(struct pool *pool)
{
    if (pool->retired_bytes)
        ck_epoch_poll(&pool->writer);
    for (int i = 0; i < TIDY_BLOCKS && has_surplus(pool); i++)
        destroy_a_spare(pool);
    return pool->retired_bytes || has_surplus(pool);
}

ck_epoch_record_t *pool_reader_open(struct pool *pool)
{
    ck_epoch_record_t *reader = ck_epoch_recycle(&pool->epoch, NULL);
    if (reader)
        return reader;
    reader = aligned_alloc(_Alignof(ck_epoch_record_t), sizeof *reader);
    if (reader)
        ck_epoch_register(&pool->epoch, reader, NULL);
    return reader;
}

void pool_init(struct pool *pool, size_t budget_bytes, size_t fixed_bytes)
{
    *pool = (struct pool){.budget_bytes = budget_bytes, .used_bytes = fixed_bytes};
    pool->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    ck_epoch_init(&pool->epoch);
    ck_epoch_register(&pool->epoch, &pool->writer, NULL);
    list_init(&pool->full_chunks);
    for (unsigned order = 0; order < POOL_ORDERS; order++) {
        list_init(&pool->open_chunks[BLOCK_DENSE][order]);
        list_init(&pool->open_chunks[BLOCK_SPARSE][order]);
        list_init(&pool->spares[order]);
    }
}

void pool_free(struct pool *pool)
{
    for (unsigned order = 0; order < POOL_ORDERS; order++) {
        list_splice(&pool->full_chunks, &pool->open_chunks[BLOCK_DENSE][order]);
        list_splice(&pool->full_chunks, &pool->open_chunks[BLOCK_SPARSE][order]);
    }
    LIST_EACH(chunk, &pool->full_chunks, struct chunk, link)
        chunk_destroy(chunk);
    ck_stack_entry_t *link, *next;
    CK_STACK_FOREACH_SAFE(&pool->epoch.records, link, next)
    {
        if (link != &pool->writer.record_next)
            free(CONTAINER_OF(link, ck_epoch_record_t, record_next));
    }
}
