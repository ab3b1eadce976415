/* `seawall plan`: sizes for Redis, a filter and the memory tier. */
#include "base/unit.h"
#include "cli/cli.h"
#include "cli/node.h"
#include "cli/replay.h"
#include "cli/sheet.h"
#include "core/bloom.h"

#include <inttypes.h>
#include <math.h>
#include <openssl/evp.h>
#include <stdlib.h>

#define MAX_KEYS INT64_C(1000000000000)
#define BYTES(number) SHEET_NUMBER(number, CELL_FORM_BYTES)

enum {
    MAX_ENTRIES = 1000000000,
    MAX_SIZES = 32,
    LEAST_READS = 100,
    /* In Redis: a key's object, and its entries and buckets in the tables of keys and expiries. */
    KEY_OVERHEAD = 16 + 2 * (32 + 12),
    STRING_OVERHEAD = 6,
    ENTRY_HEADER = 74, /* docs/redis.md */
};

static bool read_amount(const struct cli_call *call, const char *flag, const char *text,
                        enum unit unit, double *amount)
{
    char *end;
    *amount = strtod(text, &end);
    bool is_bare = end != text && !*end && *amount >= 0 && (unit == UNIT_SIZE || *amount < 1);
    if ((is_bare || unit_parse(unit, text, amount)) && *amount < 1e15)
        return true;
    cli_misuse(call->command, "--%s takes %s, not '%s'", flag,
               unit == UNIT_SIZE ? "a size such as 2KB" : "a share such as 1%",
               TEXT_SHOW(text_of(text)));
    return false;
}

static bool read_flag(const struct cli_call *call, const char *flag, enum unit unit, double *amount)
{
    const char *text = cli_value(call, flag);
    return !text || read_amount(call, flag, text, unit, amount);
}

/* ---- From a count and sizes ---- */

/* Redis's allocator has four sizes to each doubling. */
static double allocated(double size)
{
    double step = MAX(exp2(floor(log2(size)) - 2), 16);
    return ceil(size / step) * step;
}

static enum cli_status plan_sizes(const struct cli_call *call, int64_t count)
{
    double value_size = -1, key_size = 0, headroom = 0, error_rate = 0;
    const char *size_flag = cli_value(call, "size") ? "size" : "value-size";
    if (!read_flag(call, size_flag, UNIT_SIZE, &value_size) ||
        !read_flag(call, "key-size", UNIT_SIZE, &key_size) ||
        !read_flag(call, "headroom", UNIT_SHARE, &headroom) ||
        !read_flag(call, "error-rate", UNIT_SHARE, &error_rate))
        return CLI_MISUSE;
    if (error_rate <= 0 || error_rate >= 1)
        return cli_misuse(call->command, "--error-rate lies between 0%% and 100%%");
    double keys = (double)count;
    double used = keys * (KEY_OVERHEAD + allocated(key_size + STRING_OVERHEAD) +
                          allocated(MAX(value_size, 0) + ENTRY_HEADER + STRING_OVERHEAD));
    double advised = used * (1 + headroom);
    struct bloom_shape shape = bloom_shape((uint64_t)count, error_rate);
    if (advised > 1e18 || shape.lines == UINT32_MAX)
        return cli_misuse(call->command, "that is more than Redis or a filter can hold");
    double filter = (double)bloom_bits_bytes(shape);

    bool has_values = value_size >= 0;
    if (cli_value(call, "json"))
        return cli_print_json(
            json_pack("{sI so* so* sI sf}", "keys", (json_int_t)count, "redis_used_bytes",
                      has_values ? json_integer((json_int_t)used) : NULL, "redis_bytes",
                      has_values ? json_integer((json_int_t)advised) : NULL, "filter_bytes",
                      (json_int_t)filter, "filter_error_rate", error_rate));
    if (has_values)
        printf("Redis:  %s, which is %s in use and %g%% headroom\n", BYTES(advised), BYTES(used),
               100 * headroom);
    printf("Filter: %s on each node, at an error rate of %g%%\n", BYTES(filter), 100 * error_rate);
    return CLI_OK;
}

/* ---- From a file ---- */

static enum cli_status plan_trace(const struct cli_call *call, const char *path, int64_t entries)
{
    if (!entries || entries > MAX_ENTRIES)
        return cli_misuse(call->command, "give both --trace FILE and --entries N, up to %d",
                          MAX_ENTRIES);
    struct key_file keys;
    struct replay replay = {0};
    struct error error;
    bool replayed =
        key_file_open(&keys, path, &error) && replay_file(&keys, (size_t)entries, &replay, &error);
    key_file_close(&keys);
    if (!replayed)
        return cli_fail("%s", error.message);

    double hit_ratio = (double)replay.hits / (double)replay.requests;
    if (cli_value(call, "json"))
        return cli_print_json(json_pack("{sI sI sI sf}", "entries", (json_int_t)entries, "requests",
                                        (json_int_t)replay.requests, "hits",
                                        (json_int_t)replay.hits, "hit_ratio", hit_ratio));
    printf("entries: %" PRId64 "\nrequests: %" PRId64 "\nhits: %" PRId64 "\nhit_ratio: %.4f\n",
           entries, replay.requests, replay.hits, hit_ratio);
    return CLI_OK;
}

/* ---- From the running node ---- */

static bool read_sizes(const struct cli_call *call, double *sizes, size_t *count)
{
    for (const char *rest = cli_value(call, "memory"); rest;) {
        char text[64];
        snprintf(text, sizeof text, "%.*s", (int)strcspn(rest, ","), rest);
        if (!read_amount(call, "memory", text, UNIT_SIZE, &sizes[*count]))
            return false;
        rest = strchr(rest, ',') ? strchr(rest, ',') + 1 : NULL;
        if (sizes[(*count)++] < 1 << 20 || (rest && *count == MAX_SIZES)) {
            cli_misuse(call->command, "--memory takes up to %d sizes of 1MB or more", MAX_SIZES);
            return false;
        }
    }
    return true;
}

/* The caller frees the records. */
static bool decode_sample(const json_t *report, struct traffic_sample *sample, struct error *error)
{
    struct text base64 = text_of(sheet_text(report, "records"));
    *sample =
        (struct traffic_sample){.share = sheet_figure(report, "share"),
                                .is_whole = json_is_true(json_object_get(report, "is_whole"))};
    if (sheet_figure(report, "format") != TRACE_FORMAT || sample->share <= 0)
        return FAIL(error, "the node is of another version; use the program that it runs");
    if (!(sample->records = malloc(base64.size + 1)))
        return FAIL(error, "out of memory");
    int size = EVP_DecodeBlock((unsigned char *)sample->records, (const unsigned char *)base64.data,
                               (int)base64.size);
    sample->count = (size_t)MAX(size, 0) / sizeof *sample->records;
    return sample->count >= LEAST_READS ||
           FAIL(error, "the node has had too few reads of its caches to forecast from");
}

static json_t *forecast(const struct traffic_sample *sample, double present, const double *sizes,
                        size_t count)
{
    json_t *rows = json_array();
    struct hit_forecast hits = {0};
    for (size_t i = 0; i < count; i++) {
        if (!replay_sample(sample, sizes[i], &hits) ||
            json_array_append_new(rows, json_pack("{sI sf sf}", "memory_bytes",
                                                  (json_int_t)sizes[i], "hit_ratio", hits.hit_ratio,
                                                  "warm_hit_ratio", hits.warm_hit_ratio)) != 0) {
            json_decref(rows);
            return NULL;
        }
    }
    return json_pack("{sI sI sf so}", "memory_bytes", (json_int_t)present, "reads",
                     (json_int_t)hits.reads, "sampled_share", sample->share, "forecast", rows);
}

static enum cli_status show_forecast(const struct cli_call *call, json_t *plan)
{
    static const struct column columns[] = {{"Memory", "memory_bytes", CELL_FORM_BYTES},
                                            {"Hit ratio", "hit_ratio", CELL_FORM_SHARE},
                                            {"Once warm", "warm_hit_ratio", CELL_FORM_SHARE},
                                            {0}};
    if (!plan || cli_value(call, "json"))
        return cli_print_json(plan);
    printf("The node has %s. At other sizes, memory would have answered its last %s reads so:\n",
           BYTES(sheet_figure(plan, "memory_bytes")),
           SHEET_NUMBER(sheet_figure(plan, "reads"), CELL_FORM_COUNT));
    sheet_table(&(struct sheet){0}, columns, json_object_get(plan, "forecast"));
    json_decref(plan);
    return CLI_OK;
}

static enum cli_status plan_memory(const struct cli_call *call)
{
    double sizes[MAX_SIZES];
    size_t count = 0;
    if (!read_sizes(call, sizes, &count))
        return CLI_MISUSE;
    struct config *config = cli_load_config(call);
    if (!config)
        return CLI_FAILED;
    struct error error;
    json_t *report = node_fetch_report(config, (const char *const[]){"trace", NULL}, &error);
    config_free(config);
    double present = sheet_figure(report, "memory_bytes");
    for (int doublings = -4; !cli_value(call, "memory") && doublings <= 4; doublings++)
        if (ldexp(present, doublings) >= 1 << 20)
            sizes[count++] = ldexp(present, doublings);

    struct traffic_sample sample = {0};
    enum cli_status status = report && decode_sample(report, &sample, &error)
                                 ? show_forecast(call, forecast(&sample, present, sizes, count))
                                 : cli_fail("%s", error.message);
    free(sample.records);
    json_decref(report);
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    int64_t count = 0;
    if (!cli_integer(call, "entries", 1, MAX_KEYS, &count) ||
        !cli_integer(call, "keys", 1, MAX_KEYS, &count))
        return CLI_MISUSE;
    const char *path = cli_value(call, "trace");
    bool has_size = cli_value(call, "value-size") || cli_value(call, "size");
    bool sizes_keys = has_size || (cli_value(call, "keys") && !path);
    if ((path != NULL) + sizes_keys + (cli_value(call, "memory") != NULL) > 1)
        return cli_misuse(call->command, "choose one of --keys, --memory and --trace");
    if (path)
        return plan_trace(call, path, count);
    if (sizes_keys && !count)
        return cli_misuse(call->command, "give the number of keys, with --keys N");
    if (!sizes_keys && count)
        return cli_misuse(call->command, "--entries goes with --trace FILE or --value-size SIZE");
    return sizes_keys ? plan_sizes(call, count) : plan_memory(call);
}

const struct cli_command cli_plan = {
    .name = "plan",
    .summary = "Size Redis, a filter or the memory tier.",
    .details = "With --keys, gives the memory for Redis and for a filter. With --trace, replays a\n"
               "file on the real memory tier, from empty, and reports hit_ratio, from 0 to 1.\n"
               "With neither, forecasts the running node's hit ratio at other memory sizes.",
    .flags =
        {
            {.name = "keys", .value = "N", .help = "How many keys there are."},
            {.name = "value-size", .value = "SIZE", .help = "Their mean value, such as 2KB."},
            {.name = "size", .value = "SIZE", .help = "The same as --value-size."},
            {.name = "key-size", .value = "SIZE", .help = "Their mean name.", .fallback = "40B"},
            {.name = "headroom",
             .value = "SHARE",
             .help = "For fragmentation, forks and growth.",
             .fallback = "100%"},
            {.name = "error-rate", .value = "SHARE", .help = "The filter's.", .fallback = "0.1%"},
            {.name = "memory", .value = "SIZE,...", .help = "The sizes to forecast for."},
            {.name = "trace", .value = "FILE", .help = "One key a line; - for standard input."},
            {.name = "entries",
             .value = "N",
             .help = "How many entries the tier holds; or the same as --keys."},
            CLI_FLAG_CONFIG,
            CLI_FLAG_JSON,
        },
    .run = run,
};
