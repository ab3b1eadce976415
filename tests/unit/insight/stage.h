/* A history that a test writes, second by second, for a node with one cache, origin and shard. */
#pragma once

#include "unit/test.h"

#include "config/config.h"
#include "insight/history.h"

struct stage {
    struct config *config;
    struct history *history;
    int64_t now_ms;
    /* The running totals, for the test to change. */
    struct node_metrics node;
    struct cache_metrics cache;
    struct origin_metrics origin;
    struct redis_metrics redis;
};

static inline struct stage stage_open(void)
{
    static const char yaml[] = "origins: {db: {url: 'postgres://127.0.0.1/db'}}\n"
                               "caches: {item: {key: 'item:{id}', origin: db, table: item}}\n";
    struct error error;
    struct stage stage = {
        .config = config_load(&(struct config_source){.file = "stage", .yaml = yaml}, &error),
        .history = history_create(0),
        .redis.redis_up = 1,
    };
    assert_true(stage.config && stage.history);
    return stage;
}

static inline void stage_close(struct stage *stage)
{
    history_destroy(stage->history);
    config_free(stage->config);
}

static inline void stage_sample(struct stage *stage)
{
    const struct metric_set sets[] = {
        metric_set_of(METRIC_NODE, NULL, &stage->node),
        metric_set_of(METRIC_CACHE, "item", &stage->cache),
        metric_set_of(METRIC_ORIGIN, "db", &stage->origin),
        metric_set_of(METRIC_REDIS, "127.0.0.1:6379", &stage->redis),
    };
    history_begin_sample(stage->history, stage->now_ms);
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++)
        history_take(stage->history, &sets[i]);
}

/* Lets seconds pass, each with so many hits. */
static inline void stage_run(struct stage *stage, int seconds, uint64_t hits)
{
    for (int i = 0; i < seconds; i++) {
        stage->cache.memory_hits += hits;
        stage->now_ms += 1000;
        stage_sample(stage);
        history_end_second(stage->history);
    }
}
