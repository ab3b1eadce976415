#include "base/metric.h"

#include "base/macro.h"

#include <string.h>

#define ROW(scope, name, kind, help) \
    {#name, METRIC_##kind, help, offsetof(struct scope##_metrics, name) / sizeof(uint64_t)},
#define NODE_ROW(...) ROW(node, __VA_ARGS__)
#define CACHE_ROW(...) ROW(cache, __VA_ARGS__)
#define ORIGIN_ROW(...) ROW(origin, __VA_ARGS__)
#define REDIS_ROW(...) ROW(redis, __VA_ARGS__)

static const struct metric node[] = {NODE_METRICS(NODE_ROW)};
static const struct metric cache[] = {CACHE_METRICS(CACHE_ROW)};
static const struct metric origin[] = {ORIGIN_METRICS(ORIGIN_ROW)};
static const struct metric redis[] = {REDIS_METRICS(REDIS_ROW)};

struct metric_set metric_set_of(enum metric_scope scope, const char *owner, const void *values)
{
    switch (scope) {
    case METRIC_CACHE:
        return (struct metric_set){scope, owner, cache, values, COUNT_OF(cache)};
    case METRIC_ORIGIN:
        return (struct metric_set){scope, owner, origin, values, COUNT_OF(origin)};
    case METRIC_REDIS:
        return (struct metric_set){scope, owner, redis, values, COUNT_OF(redis)};
    default:
        return (struct metric_set){scope, owner, node, values, COUNT_OF(node)};
    }
}

struct histogram metric_histogram(const struct metric_set *set, unsigned index)
{
    struct histogram histogram;
    memcpy(&histogram, &set->values[set->metrics[index].at], sizeof histogram);
    return histogram;
}

const char *metric_scope_label(enum metric_scope scope)
{
    static const char *const labels[METRIC_SCOPE_COUNT] = {
        [METRIC_CACHE] = "cache", [METRIC_ORIGIN] = "origin", [METRIC_REDIS] = "shard"};
    return labels[scope];
}

const char *metric_kind_name(enum metric_kind kind)
{
    static const char *const names[] = {"counter", "gauge", "histogram"};
    return names[kind];
}
