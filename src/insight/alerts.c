#include "insight/alerts.h"

#include "insight/diagnosis.h"

#include <math.h>
#include <stdlib.h>

enum {
    MIN_READS = 100, /* to judge a ratio by */
    MIN_WAITS = 20,  /* and a percentile */
};

#define CLEAR_SHARE 0.95 /* of the threshold */

/* A figure and its threshold, in the unit that they are told in. A threshold of NAN is off. */
struct reading {
    double value, threshold;
};

struct window {
    const struct alerts_config *config;
    const union figures *sum, *latest;
    double seconds;
    bool is_first; /* the node has only just started */
};

static double unless_zero(double threshold)
{
    return threshold > 0 ? threshold : NAN;
}

static double unless_never(int64_t threshold_ms)
{
    return threshold_ms == TIME_NEVER ? NAN : (double)threshold_ms;
}

static struct reading read_hit_ratio(const struct window *window)
{
    const struct cache_metrics *sum = &window->sum->cache;
    uint64_t reads = cache_reads(sum);
    /* A node that has just started is not to blame for loading each row once. */
    uint64_t hits =
        window->is_first ? reads - MIN(sum->reloads + sum->absent_loads, reads) : cache_hits(sum);
    return (struct reading){reads >= MIN_READS ? (double)hits / (double)reads : 1,
                            unless_zero(window->config->hit_ratio)};
}

static struct reading read_latency(const struct window *window)
{
    struct histogram waits = window->sum->cache.redis_read_us;
    histogram_merge(&waits, &window->sum->cache.origin_read_us);
    return (struct reading){waits.count >= MIN_WAITS ? histogram_quantile(&waits, 0.99) / 1000 : 0,
                            unless_never(window->config->latency_ms)};
}

static struct reading read_audit(const struct window *window)
{
    return (struct reading){(double)window->sum->cache.audit_mismatches,
                            window->config->audit_mismatch ? 0 : NAN};
}

static struct reading read_origin_rate(const struct window *window)
{
    return (struct reading){(double)window->sum->origin.queries / window->seconds,
                            unless_zero(window->config->origin_rate)};
}

static struct reading read_breaker(const struct window *window)
{
    return (struct reading){(double)window->latest->origin.breaker_open,
                            window->config->outage ? 0 : NAN};
}

static struct reading read_redis_down(const struct window *window)
{
    return (struct reading){!window->latest->redis.redis_up, window->config->outage ? 0 : NAN};
}

static struct reading read_redis_memory(const struct window *window)
{
    const struct redis_metrics *now = &window->latest->redis;
    double limit = (double)now->redis_memory_limit_bytes;
    return (struct reading){limit > 0 ? (double)now->redis_memory_used_bytes / limit : 0,
                            unless_zero(window->config->redis_memory)};
}

static struct reading read_redis_latency(const struct window *window)
{
    return (struct reading){histogram_quantile(&window->sum->redis.redis_ping_us, 0.5) / 1000,
                            unless_never(window->config->redis_latency_ms)};
}

static struct reading read_bandwidth(const struct window *window)
{
    const struct redis_metrics *sum = &window->sum->redis;
    int64_t limit = window->config->bandwidth_bytes;
    return (struct reading){(double)MAX(sum->redis_input_bytes, sum->redis_output_bytes) /
                                window->seconds,
                            limit == INT64_MAX ? NAN : (double)limit};
}

static struct reading read_fragmentation(const struct window *window)
{
    return (struct reading){diagnosis_fragmentation(&window->latest->redis),
                            unless_zero(window->config->fragmentation)};
}

/* packaging/prometheus/alerts.yml has the same. */
static const struct rule {
    const char *name;
    enum metric_scope scope;
    struct reading (*read)(const struct window *window);
    const char *figure;
    bool is_floor; /* a share that is to stay above its threshold */
} rules[] = {
    {"hit_ratio", METRIC_CACHE, read_hit_ratio, "hit ratio", true},
    {"latency", METRIC_CACHE, read_latency, "99th percentile of misses, in ms,", false},
    {"audit_mismatch", METRIC_CACHE, read_audit, "count of audit mismatches", false},
    {"origin_rate", METRIC_ORIGIN, read_origin_rate, "count of queries a second", false},
    {"breaker_open", METRIC_ORIGIN, read_breaker, "count of open breakers", false},
    {"redis_down", METRIC_REDIS, read_redis_down, "count of lost servers", false},
    {"redis_memory", METRIC_REDIS, read_redis_memory, "share of memory in use", false},
    {"redis_latency", METRIC_REDIS, read_redis_latency, "median latency, in ms,", false},
    {"bandwidth", METRIC_REDIS, read_bandwidth, "count of bytes a second", false},
    {"fragmentation", METRIC_REDIS, read_fragmentation, "fragmentation ratio", false},
};

struct firing {
    struct list link;
    const struct rule *rule;
    struct reading reading;
    size_t clear_seconds;
    char owner[];
};

static bool is_past(const struct rule *rule, struct reading reading, double share)
{
    return rule->is_floor ? 1 - reading.value > (1 - reading.threshold) * share
                          : reading.value > reading.threshold * share;
}

static void tell(struct alerts *alerts, const struct firing *firing, bool is_firing)
{
    const struct rule *rule = firing->rule;
    struct reading reading = firing->reading;
    const char *text =
        PHRASE("alert %s %s for %s %s: the %s is %.10g, and its threshold %.10g", rule->name,
               is_firing ? "began" : "ended", metric_scope_label(rule->scope), firing->owner,
               rule->figure, round(reading.value * 1000) / 1000, reading.threshold);
    alerts->tell(alerts->context, &(struct alert){rule->name, rule->scope, firing->owner, is_firing,
                                                  reading.value, reading.threshold, text});
}

static struct firing *find(struct alerts *alerts, const struct rule *rule, const char *owner)
{
    LIST_EACH(firing, &alerts->firing, struct firing, link)
        if (firing->rule == rule && strcmp(firing->owner, owner) == 0)
            return firing;
    return NULL;
}

static void review(struct alerts *alerts, const struct rule *rule, const char *owner,
                   struct reading reading)
{
    struct firing *firing = find(alerts, rule, owner);
    if (firing && !isnan(reading.threshold)) {
        firing->reading = reading;
        if (is_past(rule, reading, CLEAR_SHARE))
            firing->clear_seconds = 0;
    } else if (is_past(rule, reading, 1) && (firing = malloc(sizeof *firing + strlen(owner) + 1))) {
        *firing = (struct firing){.rule = rule, .reading = reading};
        memcpy(firing->owner, owner, strlen(owner) + 1);
        list_append(&alerts->firing, &firing->link);
        tell(alerts, firing, true);
    }
}

void alerts_review(struct alerts *alerts, const struct history *history,
                   const struct alerts_config *config)
{
    size_t seconds = (size_t)(config->window_ms + 999) / 1000;
    /* One whose owner or threshold has gone in a reload ends like any other. */
    LIST_EACH(firing, &alerts->firing, struct firing, link)
        firing->clear_seconds++;
    for (size_t i = 0; i < history->series_count; i++) {
        const struct series *series = history->series[i];
        union figures sum = series_sum(series, 1, seconds);
        struct window window = {config, &sum, &series->latest, (double)seconds,
                                history->ended <= seconds};
        for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
            if (rule->scope == series->scope)
                review(alerts, rule, series->owner, rule->read(&window));
    }
    LIST_EACH(firing, &alerts->firing, struct firing, link) {
        if (firing->clear_seconds <= seconds / 2)
            continue;
        tell(alerts, firing, false);
        list_remove(&firing->link);
        free(firing);
    }
}

void alerts_init(struct alerts *alerts, void (*listener)(void *context, const struct alert *alert),
                 void *context)
{
    *alerts = (struct alerts){.tell = listener, .context = context};
    list_init(&alerts->firing);
}

void alerts_free(struct alerts *alerts)
{
    LIST_EACH(firing, &alerts->firing, struct firing, link)
        free(firing);
}
