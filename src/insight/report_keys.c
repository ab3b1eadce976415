/* The reports on keys. */
#include "insight/reports.h"

#include "base/clock.h"
#include "insight/forecast.h"
#include "insight/key_watch.h"
#include "insight/parts.h"

#include <openssl/evp.h>
#include <stdlib.h>

enum {
    USUAL_COUNT = 20,
    MOST_COUNT = 1000,
};

/* Returns how many keys to list, or 0 with an error. */
static size_t prepare(struct key_watch *watch, const struct text *arguments, size_t count,
                      struct error *error)
{
    int64_t most = USUAL_COUNT;
    if (count > 0 && !(text_to_integer(arguments[0], &most) && most > 0 && most <= MOST_COUNT)) {
        error_set(error, "the count of keys is a whole number from 1 to %d", MOST_COUNT);
        return 0;
    }
    key_watch_update(watch);
    return watch->router ? (size_t)most : 0;
}

static json_t *list_top(const struct key_watch *watch, const struct sketch *sketch, size_t most)
{
    if (most == 0)
        return NULL;
    struct sketch_item items[MOST_COUNT];
    size_t count = sketch_top(sketch, items, most);
    json_t *keys = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *item = key_describe(watch->router, items[i].key);
        if (json_object_set_new(item, "count", json_integer((json_int_t)items[i].count)) |
            json_array_append_new(keys, item)) {
            json_decref(keys);
            return NULL;
        }
    }
    return json_pack("{so sI}", "keys", keys, "total", (json_int_t)sketch_total(sketch));
}

json_t *report_hot(struct insight *insight, const struct text *arguments, size_t count,
                   struct error *error)
{
    struct key_watch *watch = insight->keys;
    return list_top(watch, watch->hot, prepare(watch, arguments, count, error));
}

json_t *report_missed(struct insight *insight, const struct text *arguments, size_t count,
                      struct error *error)
{
    struct key_watch *watch = insight->keys;
    return list_top(watch, watch->missed, prepare(watch, arguments, count, error));
}

json_t *report_big(struct insight *insight, const struct text *arguments, size_t count,
                   struct error *error)
{
    struct key_watch *watch = insight->keys;
    size_t most = prepare(watch, arguments, count, error);
    return most ? json_pack("{so}", "keys", big_keys_describe(watch->big, watch->router, most))
                : NULL;
}

static void add_expiry(void *forecast, const struct cache_config *cache, int64_t expires_ms)
{
    forecast_add(forecast, expires_ms, text_of(cache->key));
}

json_t *report_expiry(struct insight *insight, const struct text *arguments, size_t count,
                      struct error *error)
{
    (void)arguments, (void)count, (void)error;
    int64_t now_ms = clock_now_ms();
    struct forecast *forecast = forecast_create(now_ms);
    if (!forecast)
        return NULL;
    double share = engine_visit_expiries(insight->options.engine, add_expiry, forecast);
    json_t *report = forecast_describe(forecast, 1 / share, now_ms);
    free(forecast);
    return report;
}

json_t *report_trace(struct insight *insight, const struct text *arguments, size_t count,
                     struct error *error)
{
    (void)arguments, (void)count, (void)error;
    key_watch_update(insight->keys);
    const struct trace *trace = insight->keys->trace;
    size_t size = trace->count * sizeof *trace->records;
    unsigned char *base64 = malloc(size / 3 * 4 + 5);
    if (!base64)
        return NULL;
    EVP_EncodeBlock(base64, (const unsigned char *)trace->records, (int)size);
    json_t *report = json_pack("{si sI sf sb ss}", "format", TRACE_FORMAT, "memory_bytes",
                               (json_int_t)insight->config->memory_bytes, "share",
                               (trace->limit + 1.0) / (UINT32_MAX + 1.0), "is_whole",
                               trace->is_whole, "records", base64);
    free(base64);
    return report;
}
