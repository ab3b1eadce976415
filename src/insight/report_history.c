/* The report `history`: the series that the dashboard draws. */
#include "insight/reports.h"

#include "base/clock.h"
#include "insight/history.h"
#include "insight/parts.h"

/* Takes `value`. */
static bool append(json_t *report, const char *name, json_t *value)
{
    return json_array_append_new(json_object_get(report, name), value) == 0;
}

/* With no second, it makes the empty series. */
static bool add_second(json_t *report, const struct second *second, int64_t to_unix_ms)
{
    const struct second *figures = second ? second : &(const struct second){0};
    struct answers answers = answers_of(&figures->caches);
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        {"time_ms", (uint64_t)(figures->end_ms + to_unix_ms)},
        {"memory", answers.memory},
        {"redis", answers.redis},
        {"origin", answers.origin},
        {"filter", answers.filter},
        {"stale", answers.stale},
        {"fallback", answers.fallback},
        {"invalid", answers.invalid},
        {"overloaded", answers.overloaded},
        {"unavailable", answers.unavailable},
        {"queries", figures->origins.queries},
        {"failed_queries", figures->origins.failed_queries},
    };
    const struct {
        const char *name;
        const struct histogram *times;
        double share, per_ms;
    } latencies[] = {
        {"memory_p50_ms", &figures->caches.memory_read_ns, 0.5, 1e6},
        {"memory_p99_ms", &figures->caches.memory_read_ns, 0.99, 1e6},
        {"redis_p50_ms", &figures->caches.redis_read_us, 0.5, 1e3},
        {"redis_p99_ms", &figures->caches.redis_read_us, 0.99, 1e3},
        {"origin_p50_ms", &figures->caches.origin_read_us, 0.5, 1e3},
        {"origin_p99_ms", &figures->caches.origin_read_us, 0.99, 1e3},
    };

    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(counts); i++)
        ok = second ? append(report, counts[i].name, json_integer((json_int_t)counts[i].value))
                    : json_object_set_new(report, counts[i].name, json_array()) == 0;
    for (size_t i = 0; ok && i < COUNT_OF(latencies); i++) {
        double ms =
            histogram_quantile(latencies[i].times, latencies[i].share) / latencies[i].per_ms;
        ok = second ? append(report, latencies[i].name, ms > 0 ? json_real(ms) : json_null())
                    : json_object_set_new(report, latencies[i].name, json_array()) == 0;
    }
    return ok;
}

json_t *report_history(struct insight *insight, const struct text *arguments, size_t count,
                       struct error *error)
{
    int64_t seconds = HISTORY_SECONDS;
    if (count > 0 && (!text_to_integer(arguments[0], &seconds) || seconds < 1)) {
        error_set(error, "'%s' is not a number of seconds", TEXT_SHOW(arguments[0]));
        return NULL;
    }
    int64_t to_unix_ms = clock_unix_ms() - clock_now_ms();
    json_t *report = json_object();
    bool ok = add_second(report, NULL, 0);
    for (size_t age = (size_t)MIN(seconds, HISTORY_SECONDS); ok && age > 0; age--) {
        const struct second *second = history_second(insight->history, age);
        ok = !second || add_second(report, second, to_unix_ms);
    }
    if (ok)
        return report;
    json_decref(report);
    return NULL;
}
