/* A core in virtual time, with the test as its origin and, if it has one, its Redis. */
#pragma once

#include "core/core.h"
#include "unit/test.h"

#include <stdio.h>
#include <stdlib.h>

struct rig {
    struct config *config;
    struct core *core;
    struct hit_reader *reader;
    int64_t now_ms, next_ms;
    struct list batches;    /* at the origin, oldest first */
    struct list shared_ops; /* at Redis */
    struct list calls;
    size_t queries;
    int rows;        /* a scan finds item:0 and so on, up to this many */
    bool inexact;    /* and says that folding does not cover their collation */
    bool scans_wait; /* pages go to `batches` like loads */
};

struct call {
    struct request request;
    struct list link;
    int answers;
    char key[64];
};

static inline void rig_count_answer(struct request *request)
{
    assert_int_equal(CONTAINER_OF(request, struct call, request)->answers++, 0);
}

static inline void rig_describe(struct batch *batch)
{
    batch->described = true;
    batch->max_keys = BATCH_MAX_KEYS;
    batch->types[0] = batch->cache->params[0].type;
}

static inline void rig_scan(struct rig *rig, struct scan *scan)
{
    int row = scan->cursor ? atoi(scan->cursor->data) : 0;
    for (size_t count = 0; count < scan->limit && row < rig->rows; count++) {
        char key[32];
        snprintf(key, sizeof key, "item:%d", row++);
        scan->visit(scan, text_of(key));
    }
    blob_release(scan->cursor);
    scan->cursor = blob_printf("%d", row);
    scan->finished = row == rig->rows;
    scan->is_exact = !rig->inexact;
}

static inline void rig_run(struct rig *rig)
{
    for (bool again = true; again;) {
        struct core_actions actions;
        core_run(rig->core, rig->now_ms, &actions);
        rig->next_ms = actions.next_ms;
        list_splice(&rig->shared_ops, &actions.shared_ops);
        again = false;
        LIST_EACH(batch, &actions.batches, struct batch, link) {
            list_remove(&batch->link);
            rig_describe(batch);
            if (batch->scan)
                rig_scan(rig, batch->scan);
            if (batch->count > 0 || (batch->scan && rig->scans_wait)) {
                list_append(&rig->batches, &batch->link);
                rig->queries++;
            } else {
                core_batch_done(rig->core, batch, rig->now_ms);
                again = true;
            }
        }
    }
}

static inline struct config *rig_load_config(const char *yaml)
{
    struct error error;
    struct config *config =
        config_load(&(struct config_source){.file = "rig", .yaml = yaml}, &error);
    if (!config)
        fail_msg("%s", error.message);
    return config;
}

/* The origin `db` and the cache `item`, with the pattern item:{id}, and these options. */
static inline struct config *rig_config(const char *origin_options, const char *cache_options)
{
    char yaml[1024];
    snprintf(yaml, sizeof yaml,
             "origins:\n  db: {url: 'sqlite:/none', %s}\n"
             "caches:\n  item: {key: 'item:{id}', origin: db, table: item, %s}\n"
             "  other: {key: 'other:{id}', origin: db, table: other}\n",
             origin_options, cache_options);
    return rig_load_config(yaml);
}

static inline struct rig *rig_create_with(struct config *config)
{
    struct rig *rig = calloc(1, sizeof *rig);
    rig->config = config;
    rig->now_ms = 1000000;
    rig->core = core_create(&(struct core_options){.config = rig->config, .seed = 1}, rig->now_ms);
    rig->reader = core_reader_open(rig->core);
    list_init(&rig->batches);
    list_init(&rig->shared_ops);
    list_init(&rig->calls);
    return rig;
}

static inline struct rig *rig_create(const char *origin_options, const char *cache_options)
{
    return rig_create_with(rig_config(origin_options, cache_options));
}

static inline void rig_take_metrics(void *metrics, const struct metric_set *set)
{
    if (set->scope == METRIC_CACHE && strcmp(set->owner, "item") == 0)
        memcpy(metrics, set->values, sizeof(struct cache_metrics));
}

static inline struct cache_metrics rig_cache_metrics(struct rig *rig)
{
    struct cache_metrics metrics = {0};
    core_visit_metrics(rig->core, rig_take_metrics, &metrics);
    return metrics;
}

static inline struct rig *rig_start(const char *origin_options, const char *cache_options)
{
    struct rig *rig = rig_create(origin_options, cache_options);
    rig_run(rig);
    return rig;
}

static inline void rig_wait(struct rig *rig, int64_t duration_ms)
{
    int64_t end_ms = rig->now_ms + duration_ms;
    while (rig->now_ms < end_ms) {
        rig->now_ms = MIN(rig->next_ms, end_ms);
        rig_run(rig);
    }
}

/* Submits a request without running the core. A read tries the hit path first, as a server does. */
static inline struct call *rig_submit(struct rig *rig, enum request_kind kind, const char *key)
{
    struct call *call = calloc(1, sizeof *call);
    snprintf(call->key, sizeof call->key, "%s", key);
    struct request *request = &call->request;
    *request = (struct request){.kind = kind, .key = text_of(call->key), .done = rig_count_answer};
    list_append(&rig->calls, &call->link);

    hit_begin(rig->reader);
    if (kind == REQUEST_READ &&
        hit_find(rig->reader, request->key, hit_hash(rig->reader, request->key), rig->now_ms,
                 &request->answer)) {
        request->storage = blob_copy(request->answer.value);
        request->answer.value = blob_text(request->storage);
        call->answers++;
    }
    hit_end(rig->reader);
    if (!call->answers)
        core_submit(rig->core, request, rig->now_ms);
    return call;
}

static inline struct call *rig_get(struct rig *rig, const char *key)
{
    struct call *call = rig_submit(rig, REQUEST_READ, key);
    rig_run(rig);
    return call;
}

static inline struct call *rig_submit_number(struct rig *rig, const char *cache, int number)
{
    char key[32];
    snprintf(key, sizeof key, "%s:%d", cache, number);
    return rig_submit(rig, REQUEST_READ, key);
}

static inline struct call *rig_get_number(struct rig *rig, int number)
{
    struct call *call = rig_submit_number(rig, "item", number);
    rig_run(rig);
    return call;
}

static inline size_t rig_running(struct rig *rig)
{
    size_t count = 0;
    LIST_EACH(batch, &rig->batches, struct batch, link)
        count++;
    return count;
}

static inline void rig_delete(struct rig *rig, const char *key)
{
    struct call *call = rig_submit(rig, REQUEST_INVALIDATE, key);
    assert_int_equal(call->answers, 1);
    assert_int_equal(call->request.answer.status, ANSWER_OK);
    rig_run(rig);
}

static inline struct batch *rig_oldest(struct rig *rig)
{
    struct batch *batch = LIST_FRONT(&rig->batches, struct batch, link);
    assert_non_null(batch);
    return batch;
}

static inline void rig_return(struct rig *rig, struct batch *batch)
{
    list_remove(&batch->link);
    core_batch_done(rig->core, batch, rig->now_ms);
    rig_run(rig);
}

/* Answers the oldest query with this value for each key; NULL for no row. */
static inline void rig_load(struct rig *rig, const char *value)
{
    struct batch *batch = rig_oldest(rig);
    for (size_t i = 0; value && i < batch->count; i++) {
        batch->loads[i].status = LOAD_FOUND;
        batch->loads[i].value = blob_copy(text_of(value));
    }
    rig_return(rig, batch);
}

static inline void rig_fail(struct rig *rig, enum batch_status status)
{
    struct batch *batch = rig_oldest(rig);
    batch->status = status;
    error_set(&batch->error, "it broke");
    rig_return(rig, batch);
}

/* Reads a key that must miss, and loads it. */
static inline void rig_fill(struct rig *rig, const char *key, const char *value)
{
    struct call *call = rig_get(rig, key);
    assert_int_equal(call->answers, 0);
    rig_load(rig, value);
    assert_int_equal(call->answers, 1);
}

static inline void rig_stop(struct rig *rig)
{
    LIST_EACH(batch, &rig->batches, struct batch, link) {
        batch->status = BATCH_UNREACHABLE;
        core_batch_done(rig->core, batch, rig->now_ms);
    }
    LIST_EACH(op, &rig->shared_ops, struct shared_op, link)
        core_shared_done(rig->core, op, rig->now_ms);
    core_destroy(rig->core);
    LIST_EACH(call, &rig->calls, struct call, link) {
        assert_int_equal(call->answers, 1);
        blob_release(call->request.storage);
        free(call);
    }
    config_free(rig->config);
    free(rig);
}

#define assert_waiting(made) assert_int_equal((made)->answers, 0)

#define assert_status(made, expected)                               \
    do {                                                            \
        const struct call *checked = (made);                        \
        assert_int_equal(checked->answers, 1);                      \
        assert_int_equal(checked->request.answer.status, expected); \
    } while (0)

#define assert_value(made, expected)                           \
    do {                                                       \
        const struct call *answered = (made);                  \
        assert_status(answered, ANSWER_OK);                    \
        assert_text(answered->request.answer.value, expected); \
    } while (0)
