#include "base/metric.h"

#include "base/macro.h"

#define METRIC_ROW(name, kind, help) {#name, METRIC_##kind, help},

static const struct metric node[] = {NODE_METRICS(METRIC_ROW)};
static const struct metric cache[] = {CACHE_METRICS(METRIC_ROW)};
static const struct metric origin[] = {ORIGIN_METRICS(METRIC_ROW)};

struct metric_set metric_set_of(enum metric_scope scope, const char *owner, const void *values)
{
    switch (scope) {
    case METRIC_CACHE:
        return (struct metric_set){scope, owner, cache, values, COUNT_OF(cache)};
    case METRIC_ORIGIN:
        return (struct metric_set){scope, owner, origin, values, COUNT_OF(origin)};
    default:
        return (struct metric_set){scope, owner, node, values, COUNT_OF(node)};
    }
}
