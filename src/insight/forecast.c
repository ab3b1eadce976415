#include "insight/forecast.h"

#include "insight/key_names.h"

#include <math.h>
#include <stdlib.h>

enum {
    SECONDS = 32 * 86400,
    /* A wave is so many seconds in which keys expire so many times as fast as around them. */
    WAVE_SECONDS = 10,
    AROUND_SECONDS = 60,
    WAVE_CONTRAST = 5,
    WAVE_LEAST_KEYS = 100,
    MOST_WAVES = 20,
};

/* Boyer and Moore's vote: a family that has most of a minute's keys is the one left standing. */
struct vote {
    uint32_t lead;
    uint8_t size;
    char family[43];
};

/* Only the pages that are written take memory. */
struct forecast {
    int64_t start_ms;
    uint64_t keys, without_expiry;
    size_t end; /* past the last second with keys */
    uint32_t counts[SECONDS];
    struct vote votes[SECONDS / 60];
};

struct wave {
    size_t second;
    uint64_t keys;
};

struct forecast *forecast_create(int64_t now_ms)
{
    struct forecast *forecast = calloc(1, sizeof *forecast);
    if (forecast)
        forecast->start_ms = now_ms;
    return forecast;
}

void forecast_add(struct forecast *forecast, int64_t expires_ms, struct text family)
{
    forecast->keys++;
    forecast->without_expiry += expires_ms == TIME_NEVER;
    size_t second = (size_t)MAX(expires_ms - forecast->start_ms, 0) / 1000;
    if (second >= SECONDS)
        return;
    forecast->counts[second]++;
    forecast->end = MAX(forecast->end, second + 1);

    struct vote *vote = &forecast->votes[second / 60];
    family.size = MIN(family.size, sizeof vote->family);
    if (vote->lead == 0) {
        vote->size = (uint8_t)family.size;
        memcpy(vote->family, family.data, family.size);
    }
    if (text_equal(family, (struct text){vote->family, vote->size}))
        vote->lead++;
    else
        vote->lead--;
}

static uint64_t sum(const struct forecast *forecast, size_t from, size_t to)
{
    uint64_t keys = 0;
    for (size_t second = from; second < MIN(to, forecast->end); second++)
        keys += forecast->counts[second];
    return keys;
}

/* The keys of the wave that begins at a second, or 0. */
static uint64_t wave_at(const struct forecast *forecast, size_t second, double scale)
{
    uint64_t keys = forecast->counts[second] ? sum(forecast, second, second + WAVE_SECONDS) : 0;
    if ((double)keys * scale < WAVE_LEAST_KEYS)
        return 0;
    size_t from = second - MIN(second, AROUND_SECONDS), to = second + WAVE_SECONDS + AROUND_SECONDS;
    return keys * (to - from) >= sum(forecast, from, to) * WAVE_SECONDS * WAVE_CONTRAST ? keys : 0;
}

/* Finds the largest, in the order of their coming. */
static size_t find_waves(const struct forecast *forecast, double scale, struct wave *waves)
{
    size_t count = 0;
    for (size_t second = 0; second < forecast->end; second++) {
        struct wave wave = {second, wave_at(forecast, second, scale)};
        if (wave.keys == 0)
            continue;
        for (size_t next = second + 1; next < MIN(second + WAVE_SECONDS, forecast->end); next++) {
            uint64_t keys = wave_at(forecast, next, scale);
            wave = keys > wave.keys ? (struct wave){next, keys} : wave;
        }
        second = wave.second + WAVE_SECONDS - 1;
        while ((uint64_t)forecast->counts[wave.second] * WAVE_SECONDS < wave.keys)
            wave.second++;
        waves[count++] = wave;
        if (count > MOST_WAVES) {
            size_t least = 0;
            for (size_t i = 1; i < count; i++)
                least = waves[i].keys <= waves[least].keys ? i : least;
            memmove(waves + least, waves + least + 1, (--count - least) * sizeof *waves);
        }
    }
    return count;
}

static json_int_t scaled(uint64_t keys, double scale)
{
    return llround((double)keys * scale);
}

json_t *forecast_describe(const struct forecast *forecast, double scale, int64_t now_ms)
{
    static const json_int_t ends[] = {60, 300, 900, 3600, 6 * 3600L, 86400, 7 * 86400L, 0};
    json_int_t passed = (now_ms - forecast->start_ms) / 1000;
    json_t *spans = json_array(), *list = json_array();
    bool failed = false;
    uint64_t before = 0, expiring = forecast->keys - forecast->without_expiry;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        uint64_t keys = ends[i] ? sum(forecast, 0, (size_t)(passed + ends[i])) : expiring;
        failed |=
            json_array_append_new(spans, json_pack("{so sI}", "within_seconds",
                                                   ends[i] ? json_integer(ends[i]) : json_null(),
                                                   "keys", scaled(keys - before, scale)));
        before = keys;
    }
    struct wave waves[MOST_WAVES + 1];
    for (size_t i = 0, count = find_waves(forecast, scale, waves); i < count; i++) {
        const struct vote *vote = &forecast->votes[waves[i].second / 60];
        failed |= json_array_append_new(
            list,
            json_pack("{sI sI so}", "in_seconds", MAX((json_int_t)waves[i].second - passed, 0),
                      "keys", scaled(waves[i].keys, scale), "mostly",
                      key_show((struct text){vote->family, vote->size})));
    }
    json_t *report =
        json_pack("{sI sI so so}", "keys", scaled(forecast->keys, scale), "without_expiry",
                  scaled(forecast->without_expiry, scale), "spans", spans, "waves", list);
    if (!failed)
        return report;
    json_decref(report);
    return NULL;
}
