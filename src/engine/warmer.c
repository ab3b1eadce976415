#include "engine/warmer.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"
#include "core/batch.h"
#include "engine/hot_file.h"

#include <semaphore.h>
#include <stdlib.h>

enum {
    MAX_KEYS = 50000,
    MAX_LIST_BYTES = 8 << 20,
    RETRY_MS = 500,
    PATIENCE_MS = 60000, /* without any progress */
    SAVE_FIRST_MS = 2000,
    SAVE_MAX_MS = 30000,
};

struct errand {
    struct request request;
    struct warmer *warmer;
};

struct warmer {
    struct engine *engine;
    const char *folder;
    const struct log *log;
    pthread_t thread;
    sem_t stop, answered;

    struct buffer list;
    size_t listed;
    uint64_t saved_hash;
    bool save_failed;
    struct errand errands[BATCH_MAX_KEYS];
};

/* Returns false if the warmer is to stop. */
static bool pause_for(struct warmer *warmer, int64_t duration_ms)
{
    struct timespec until = clock_timespec(clock_now_ms() + duration_ms);
    return sem_clockwait(&warmer->stop, CLOCK_MONOTONIC, &until) != 0;
}

/* ---- Warming ---- */

static void errand_done(struct request *request)
{
    sem_post(&CONTAINER_OF(request, struct errand, request)->warmer->answered);
}

/* Runs the first `count` errands, and moves those worth another try to the front. */
static size_t run_errands(struct warmer *warmer, size_t count)
{
    struct list requests;
    list_init(&requests);
    for (size_t i = 0; i < count; i++)
        list_append(&requests, &warmer->errands[i].request.link);
    engine_submit(warmer->engine, &requests);
    engine_flush(warmer->engine);
    for (size_t i = 0; i < count; i++)
        sem_wait(&warmer->answered);

    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const struct request *request = &warmer->errands[i].request;
        blob_release(request->storage);
        if (request->answer.status == ANSWER_OVERLOADED ||
            request->answer.status == ANSWER_UNAVAILABLE)
            warmer->errands[left++].request.key = request->key;
    }
    return left;
}

/* Returns false if it was stopped. */
static bool warm(struct warmer *warmer)
{
    struct text records = buffer_text(&warmer->list), key;
    uint64_t fingerprint;
    size_t count = 0, warmed = 0;
    for (int64_t progress_ms = clock_now_ms(); clock_now_ms() - progress_ms < PATIENCE_MS;) {
        while (count < COUNT_OF(warmer->errands) && hot_file_next(&records, &fingerprint, &key))
            warmer->errands[count++] =
                (struct errand){{.kind = REQUEST_WARM, .key = key, .done = errand_done}, warmer};
        if (count == 0)
            break;
        int64_t began_ms = clock_now_ms();
        size_t left = run_errands(warmer, count);
        warmed += count - left;
        if (left < count)
            progress_ms = clock_now_ms();
        /* The origin gets as long a rest as it has worked. */
        if (!pause_for(warmer, left < count ? progress_ms - began_ms : RETRY_MS))
            return false;
        count = left;
    }
    if (warmed > 0)
        log_write(warmer->log, LOG_LEVEL_INFO, "warmed %zu hot keys from the last run", warmed);
    return true;
}

/* ---- Saving ---- */

static bool list_key(void *context, const struct cache_config *cache, struct text key)
{
    struct warmer *warmer = context;
    if (!cache->sensitive) {
        hot_file_append(&warmer->list, cache->fingerprint, key);
        warmer->listed++;
    }
    return warmer->listed < MAX_KEYS && warmer->list.size < MAX_LIST_BYTES;
}

static void save(struct warmer *warmer)
{
    buffer_free(&warmer->list);
    warmer->listed = 0;
    engine_visit_hot_keys(warmer->engine, list_key, warmer);
    uint64_t hash = hash_text(buffer_text(&warmer->list), 0);
    if (!warmer->list.failed && hash != warmer->saved_hash) {
        struct error error;
        bool ok = hot_file_write(warmer->folder, buffer_text(&warmer->list), &error);
        if (!ok && !warmer->save_failed)
            log_write(warmer->log, LOG_LEVEL_WARNING, "%s", error.message);
        warmer->save_failed = !ok;
        warmer->saved_hash = ok ? hash : 0;
    }
    buffer_free(&warmer->list);
}

static void *run(void *argument)
{
    struct warmer *warmer = argument;
    bool goes_on = warm(warmer);
    for (int64_t wait_ms = SAVE_FIRST_MS; goes_on; wait_ms = MIN(wait_ms * 2, SAVE_MAX_MS)) {
        goes_on = pause_for(warmer, wait_ms);
        save(warmer);
    }
    return NULL;
}

/* Keeps the saved keys of the caches that still load the same rows. */
static void read_list(struct warmer *warmer, const struct config *config)
{
    struct buffer saved = {0};
    hot_file_read(warmer->folder, &saved);
    struct text records = buffer_text(&saved), key;
    warmer->saved_hash = hash_text(records, 0);
    for (uint64_t fingerprint; hot_file_next(&records, &fingerprint, &key);) {
        for (size_t i = 0; i < config->cache_count; i++) {
            if (config->caches[i].fingerprint == fingerprint)
                hot_file_append(&warmer->list, fingerprint, key);
        }
    }
    buffer_free(&saved);
}

static void destroy(struct warmer *warmer)
{
    buffer_free(&warmer->list);
    free(warmer);
}

struct warmer *warmer_start(struct engine *engine, const struct config *config,
                            const struct log *log)
{
    struct warmer *warmer = calloc(1, sizeof *warmer);
    if (!warmer)
        return NULL;
    warmer->engine = engine;
    warmer->folder = config->state_dir;
    warmer->log = log;
    sem_init(&warmer->stop, 0, 0);
    sem_init(&warmer->answered, 0, 0);
    read_list(warmer, config);
    if (thread_start(&warmer->thread, "sw-warmer", run, warmer))
        return warmer;
    destroy(warmer);
    return NULL;
}

void warmer_stop(struct warmer *warmer)
{
    if (!warmer)
        return;
    sem_post(&warmer->stop);
    pthread_join(warmer->thread, NULL);
    destroy(warmer);
}
