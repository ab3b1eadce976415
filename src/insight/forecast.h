/* When keys will expire, and where many do so together. Its memory does not grow with the keys. */
#pragma once

#include "base/text.h"

#include <jansson.h>

struct forecast;

/* NULL for lack of memory. Free it with free(). */
struct forecast *forecast_create(int64_t now_ms);

/* `expires_ms` may be TIME_NEVER. `family` says what kind of key it is, and may be shown. */
void forecast_add(struct forecast *forecast, int64_t expires_ms, struct text family);

/*
 * Each key stands for `scale`. The keys of a span are those that no earlier span has.
 *     {"keys", "without_expiry", "spans": [{"within_seconds", or null for the rest, "keys"}],
 *      "waves": [{"in_seconds", "keys", "mostly": a family}]}
 */
json_t *forecast_describe(const struct forecast *forecast, double scale, int64_t now_ms);
