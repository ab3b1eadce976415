#include "sim/scenario.h"

#include "sim/sim.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    TINY_MEMORY_BYTES = 256 << 10, /* less than a configuration may ask for */
};

static const struct option {
    const char *name;
    size_t offset;
    const int64_t *choices;
    int64_t count;
} options[] = {
#define X(name, ...)                                                   \
    {#name, offsetof(struct scenario, name), (int64_t[]){__VA_ARGS__}, \
     COUNT_OF(((int64_t[]){__VA_ARGS__}))},
    SCENARIO_OPTIONS(X)
#undef X
};

static int64_t *value_of(const struct scenario *scenario, size_t option)
{
    return (void *)((char *)scenario + options[option].offset);
}

void scenario_free_all(struct scenario *fixed)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        *value_of(fixed, i) = SCENARIO_FREE;
}

bool scenario_fix(struct scenario *fixed, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    for (size_t i = 0; equals && i < COUNT_OF(options); i++) {
        if (text_is((struct text){assignment, (size_t)(equals - assignment)}, options[i].name))
            return text_to_integer(text_of(equals + 1), value_of(fixed, i)) &&
                   *value_of(fixed, i) >= 0;
    }
    return false;
}

struct scenario scenario_pick(const struct scenario *fixed, struct random *random)
{
    struct scenario scenario = *fixed;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        int64_t choice = options[i].choices[random_below(random, options[i].count)];
        if (*value_of(fixed, i) == SCENARIO_FREE)
            *value_of(&scenario, i) = choice;
    }
    if (scenario.shards == 0)
        scenario.nodes = 1;
    if (scenario.fence)
        scenario.spellings = SIM_MAX_SPELLINGS;
    if (scenario.filter == 0)
        scenario.flood = 0;
    if (scenario.flood && fixed->duration_ms == SCENARIO_FREE)
        scenario.duration_ms *= 2; /* filters are rebuilt at most once a second */
    scenario.absent_ttl_ms = MIN(scenario.absent_ttl_ms, scenario.ttl_ms);
    return scenario;
}

void scenario_print(const struct scenario *scenario)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        printf("%s=%" PRId64 "%c", options[i].name, *value_of(scenario, i),
               i % 5 == 4 || i + 1 == COUNT_OF(options) ? '\n' : ' ');
}

static void write_duration(struct buffer *yaml, const char *name, int64_t duration_ms)
{
    if (duration_ms == TIME_NEVER)
        buffer_printf(yaml, "    %s: never\n", name);
    else
        buffer_printf(yaml, "    %s: %" PRId64 "ms\n", name, duration_ms);
}

static void write_rate(struct buffer *yaml, const char *name, int64_t rate)
{
    if (rate > 0)
        buffer_printf(yaml, "    %s: %" PRId64 "/s\n", name, rate);
}

static void write_cache(struct buffer *yaml, const struct scenario *scenario, int index)
{
    static const char *const filters[] = {"off", "auto", "on", "trusted"};
    buffer_printf(yaml, "  %c:\n    key: %c:{id}\n    origin: db\n    table: t\n", 'a' + index,
                  'a' + index);
    buffer_printf(yaml, "    filter: {mode: %s, capacity: %" PRId64 "}\n",
                  filters[MIN(scenario->filter, 3)], scenario->filter_capacity);
    write_rate(yaml, "rate", scenario->cache_rate);
    write_duration(yaml, "ttl", scenario->ttl_ms);
    write_duration(yaml, "absent_ttl", scenario->absent_ttl_ms);
    write_duration(yaml, "deadline", scenario->deadline_ms);
    write_duration(yaml, "max_unconfirmed", scenario->max_unconfirmed_ms);
    buffer_printf(yaml, "    jitter: %" PRId64 "%%\n", scenario->jitter_percent);
    if (scenario->refresh_percent && scenario->ttl_ms != TIME_NEVER)
        buffer_printf(yaml, "    refresh: %" PRId64 "%%\n", scenario->refresh_percent);
    else
        buffer_printf(yaml, "    refresh: off\n");
    if (index < scenario->strict_caches) {
        buffer_printf(yaml, "    consistency: strict\n");
        return;
    }
    write_duration(yaml, "stale_if_error", scenario->stale_if_error_ms);
    if (scenario->has_fallback)
        buffer_printf(yaml, "    fallback: fallback\n");
}

struct config *scenario_config(const struct scenario *scenario)
{
    struct buffer yaml = {0};
    if (scenario->shards > 0)
        buffer_printf(&yaml, "redis: redis://127.0.0.1\n");
    buffer_printf(&yaml, "memory: 1MB\norigins:\n  db:\n    url: postgres://127.0.0.1/db\n");
    buffer_printf(&yaml, "    connections: %" PRId64 "\n", scenario->connections);
    buffer_printf(&yaml, "    breaker: {enabled: %s, min_queries: %d, pause: %dms, slow: off}\n",
                  scenario->breaker ? "true" : "false", SCENARIO_BREAKER_QUERIES,
                  SCENARIO_BREAKER_PAUSE_MS);
    write_rate(&yaml, "rate", scenario->rate);
    write_rate(&yaml, "fleet_rate", scenario->fleet_rate);
    write_duration(&yaml, "timeout", scenario->query_timeout_ms);
    write_duration(&yaml, "double_delete", scenario->double_delete_ms);
    buffer_printf(&yaml, "caches:\n");
    for (int i = 0; i < SCENARIO_CACHES; i++)
        write_cache(&yaml, scenario, i);

    struct error error;
    struct config *config = config_load(
        &(struct config_source){.file = "scenario", .yaml = must(buffer_string(&yaml))}, &error);
    if (!config) {
        fprintf(stderr, "%s\n%s", error.message, yaml.data);
        exit(2);
    }
    buffer_free(&yaml);
    if (scenario->tiny_memory)
        config->memory_bytes = TINY_MEMORY_BYTES;
    return config;
}
