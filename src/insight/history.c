#include "insight/history.h"

#include "base/macro.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static_assert(sizeof(union figures) == sizeof(struct cache_metrics), "`values` covers every set");

static unsigned width_of(const struct metric *metric)
{
    return metric->kind == METRIC_HISTOGRAM ? sizeof(struct histogram) / sizeof(uint64_t) : 1;
}

struct history *history_create(int64_t now_ms)
{
    struct history *history = calloc(1, sizeof *history);
    if (history)
        history->started_ms = history->sampled_ms = now_ms;
    return history;
}

static void series_destroy(struct series *series)
{
    for (size_t age = 0; age < COUNT_OF(series->seconds); age++)
        free(series->seconds[age]);
    free(series->owner);
    free(series);
}

void history_destroy(struct history *history)
{
    if (!history)
        return;
    for (size_t i = 0; i < history->series_count; i++)
        series_destroy(history->series[i]);
    free(history->series);
    free(history);
}

/* The place of a series, or the count. Samples keep their order, so `from` is nearly always it. */
static size_t find(const struct history *history, size_t from, enum metric_scope scope,
                   const char *owner)
{
    for (size_t i = 0; i < history->series_count; i++) {
        size_t at = (from + i) % history->series_count;
        if (history->series[at]->scope == scope && strcmp(history->series[at]->owner, owner) == 0)
            return at;
    }
    return history->series_count;
}

const struct series *history_find(const struct history *history, enum metric_scope scope,
                                  const char *owner)
{
    size_t at = find(history, 0, scope, owner);
    return at < history->series_count ? history->series[at] : NULL;
}

static bool add_series(struct history *history, enum metric_scope scope, const char *owner)
{
    struct series **all =
        reallocarray(history->series, history->series_count + 1, sizeof(struct series *));
    if (!all)
        return false;
    history->series = all;
    struct series *series = calloc(1, sizeof *series);
    if (!series || !(series->owner = strdup(owner))) {
        free(series);
        return false;
    }
    series->scope = scope;
    all[history->series_count++] = series;
    return true;
}

void history_begin_sample(struct history *history, int64_t now_ms)
{
    history->sampled_ms = now_ms;
    history->cursor = 0;
    for (size_t i = 0; i < history->series_count; i++)
        history->series[i]->is_present = false;
}

/* A counter that has gone down has begun again, as a cache's do when a reload replaces it. */
static void update_series(struct series *series, const struct metric_set *set)
{
    bool restarted = false;
    for (unsigned i = 0; i < set->count; i++)
        restarted |= set->metrics[i].kind == METRIC_COUNTER &&
                     metric_value(set, i) < series->closed.values[set->metrics[i].at];
    if (restarted)
        series->closed = (union figures){.values = {0}};

    union figures change = {.values = {0}};
    bool has_changed = false;
    for (const struct metric *metric = set->metrics; metric < set->metrics + set->count; metric++) {
        for (unsigned at = metric->at; at < metric->at + width_of(metric); at++) {
            uint64_t value = series->latest.values[at] = set->values[at];
            uint64_t before = series->closed.values[at];
            change.values[at] = metric->kind == METRIC_GAUGE ? value : value - MIN(before, value);
            has_changed |= value != before;
        }
    }
    if (has_changed && !series->seconds[0])
        series->seconds[0] = malloc(sizeof change);
    if (series->seconds[0])
        *series->seconds[0] = change;
    series->is_present = true;
}

void history_take(void *context, const struct metric_set *set)
{
    struct history *history = context;
    if (set->scope == METRIC_SERVER)
        return;
    const char *owner = set->owner ? set->owner : "";
    size_t at = find(history, history->cursor, set->scope, owner);
    if (at == history->series_count && !add_series(history, set->scope, owner))
        return;
    update_series(history->series[at], set);
    history->cursor = at + 1;
}

static void add_figures(enum metric_scope scope, union figures *sum, const union figures *more)
{
    struct metric_set set = metric_set_of(scope, NULL, NULL);
    for (const struct metric *metric = set.metrics; metric < set.metrics + set.count; metric++)
        for (unsigned at = metric->at; at < metric->at + width_of(metric); at++)
            sum->values[at] = metric->kind == METRIC_GAUGE ? MAX(sum->values[at], more->values[at])
                                                           : sum->values[at] + more->values[at];
}

void history_end_second(struct history *history)
{
    union figures sums[METRIC_SCOPE_COUNT];
    memset(sums, 0, sizeof sums);
    size_t kept = 0;
    for (size_t i = 0; i < history->series_count; i++) {
        struct series *series = history->series[i];
        if (!series->is_present) {
            series_destroy(series);
            continue;
        }
        if (series->seconds[0])
            add_figures(series->scope, &sums[series->scope], series->seconds[0]);
        free(series->seconds[HISTORY_DETAIL_SECONDS]);
        memmove(series->seconds + 1, series->seconds,
                HISTORY_DETAIL_SECONDS * sizeof(union figures *));
        series->seconds[0] = NULL;
        series->closed = series->latest;
        history->series[kept++] = series;
    }
    history->series_count = kept;
    history->seconds[history->ended++ % HISTORY_SECONDS] =
        (struct second){history->sampled_ms, sums[METRIC_CACHE].cache, sums[METRIC_ORIGIN].origin};
}

const struct second *history_second(const struct history *history, size_t age)
{
    if (age == 0 || age > MIN(history->ended, HISTORY_SECONDS))
        return NULL;
    return &history->seconds[(history->ended - age) % HISTORY_SECONDS];
}

union figures series_sum(const struct series *series, size_t age, size_t count)
{
    union figures sum = {.values = {0}};
    for (size_t i = age; i < MIN(age + count, COUNT_OF(series->seconds)); i++)
        if (series->seconds[i])
            add_figures(series->scope, &sum, series->seconds[i]);
    return sum;
}

struct answers answers_of(const struct cache_metrics *cache)
{
    return (struct answers){
        .memory = cache->memory_hits,
        .redis = cache->redis_read_us.count,
        .origin = cache->origin_read_us.count,
        .filter = cache->filter_answers,
        .stale = cache->stale_answers,
        .fallback = cache->fallback_answers,
        .invalid = cache->invalid_keys,
        .overloaded = cache->overloaded_reads,
        .unavailable = cache->unavailable_reads,
    };
}

uint64_t cache_reads(const struct cache_metrics *cache)
{
    return cache->memory_hits + cache->misses + cache->invalid_keys + cache->filter_answers;
}

uint64_t cache_hits(const struct cache_metrics *cache)
{
    return cache->memory_hits + cache->redis_hits + cache->filter_answers;
}
