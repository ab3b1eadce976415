/* `seawall warm`: has a running node load a cache, one batch at a time and behind its readers. */
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/key_list.h"
#include "cli/node.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 30,
    REDRAW_MS = 100,
    REPRINT_MS = 5000, /* where there is no terminal */
    RETRY_MS = 200,
    MAX_TRIES = 10, /* of one key */
    MAX_FAILED_IN_A_ROW = 3,
};

struct warming {
    struct node_link link;
    struct key_list list;
    const char *cache;
    int64_t limit, total, done, loaded, invalid, failed, failed_in_a_row;
    size_t batch_keys; /* halved when the node refuses, and doubled again when it does not */
    int64_t began_ms, shown_ms;
    struct error refusal;
};

static void show_progress(struct warming *warming, bool is_last)
{
    bool is_terminal = isatty(STDERR_FILENO);
    int64_t now_ms = clock_now_ms();
    if (!is_last && now_ms - warming->shown_ms < (is_terminal ? REDRAW_MS : REPRINT_MS))
        return;
    warming->shown_ms = now_ms;
    int64_t total = MAX(warming->total, warming->done);
    int64_t percent = total ? warming->done * 100 / total : 100;
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '.', BAR_WIDTH);
    memset(bar, '#', (size_t)(percent * BAR_WIDTH / 100));
    fprintf(stderr, "%s%s [%s] %3" PRId64 "%% %" PRId64 "/%" PRId64 ", %" PRId64 " keys/s %s",
            is_terminal ? "\r" : "", warming->cache, bar, percent, warming->done, total,
            warming->done * 1000 / MAX(now_ms - warming->began_ms, 1),
            is_terminal && !is_last ? "" : "\n");
}

static bool count_keys(struct warming *warming, struct error *error)
{
    struct text keys[BATCH_MAX_KEYS];
    for (size_t count = COUNT_OF(keys); count > 0; warming->total += (int64_t)count) {
        count = COUNT_OF(keys);
        if (!key_list_next(&warming->list, keys, &count, error))
            return false;
    }
    return true;
}

/* After a refusal of one key: returns whether to give it up. */
static bool gives_up(struct warming *warming, struct reply reply, unsigned *tries)
{
    if (reply_is_error(reply, "INVALIDKEY") || reply_is_error(reply, "ERR")) {
        warming->invalid++;
        return true;
    }
    if (reply_is_error(reply, "OVERLOADED") || ++*tries < MAX_TRIES) {
        usleep(RETRY_MS * 1000);
        return false;
    }
    warming->failed++;
    warming->failed_in_a_row++;
    return true;
}

static bool warm_keys(struct warming *warming, const struct text *keys, size_t count,
                      struct error *error)
{
    struct text words[1 + BATCH_MAX_KEYS] = {TEXT("SW.WARM")}, bytes;
    for (unsigned tries = 0; count > 0; show_progress(warming, false)) {
        size_t part = MIN(count, warming->batch_keys);
        memcpy(words + 1, keys, part * sizeof *keys);
        if (!node_link_call(&warming->link, words, 1 + part, &bytes, error))
            return false;
        struct reply reply = reply_next(&bytes);
        if (reply.type == '-') {
            error_set(&warming->refusal, "%.*s", (int)reply.text.size, reply.text.data);
            warming->batch_keys = MAX(part / 2, 1);
            if (part > 1 || !gives_up(warming, reply, &tries))
                continue;
            if (warming->failed_in_a_row == MAX_FAILED_IN_A_ROW)
                return FAIL(error, "%s", warming->refusal.message);
        } else {
            warming->loaded += reply.number;
            warming->failed_in_a_row = 0;
            warming->batch_keys = MIN(warming->batch_keys * 2, BATCH_MAX_KEYS);
        }
        keys += part;
        count -= part;
        warming->done += (int64_t)part;
        tries = 0;
    }
    return true;
}

static bool warm_all(struct warming *warming, struct error *error)
{
    struct text keys[BATCH_MAX_KEYS];
    warming->total = warming->limit < INT64_MAX ? warming->limit : 0;
    if (!warming->total && !count_keys(warming, error))
        return false;
    warming->began_ms = warming->shown_ms = clock_now_ms();
    bool ok = true;
    for (size_t count = 1; ok && count > 0 && warming->done < warming->limit;) {
        count = (size_t)MIN(warming->limit - warming->done, BATCH_MAX_KEYS);
        ok = key_list_next(&warming->list, keys, &count, error) &&
             warm_keys(warming, keys, count, error);
    }
    warming->total = ok ? warming->done : warming->total;
    show_progress(warming, true);
    return ok;
}

static enum cli_status report(const struct cli_call *call, const struct warming *warming)
{
    enum cli_status status = CLI_OK;
    if (cli_value(call, "json"))
        status = cli_print_json(
            json_pack("{ss sI sI sI sI}", "cache", warming->cache, "keys",
                      (json_int_t)warming->done, "loaded", (json_int_t)warming->loaded, "invalid",
                      (json_int_t)warming->invalid, "failed", (json_int_t)warming->failed));
    else
        printf("Loaded %" PRId64 " of %" PRId64 " keys into %s.\n", warming->loaded, warming->done,
               warming->cache);
    if (warming->invalid + warming->failed == 0)
        return status;
    return cli_fail("%" PRId64 " keys were invalid and %" PRId64 " failed; the last error was: %s",
                    warming->invalid, warming->failed, warming->refusal.message);
}

static enum cli_status run(const struct cli_call *call)
{
    struct warming warming = {
        .cache = call->operand, .limit = INT64_MAX, .batch_keys = BATCH_MAX_KEYS};
    if (!cli_integer(call, "limit", 1, INT64_MAX - 1, &warming.limit))
        return CLI_MISUSE;
    struct config *config = cli_load_config(call);
    if (!config)
        return CLI_FAILED;

    const struct cache_config *cache = NULL;
    for (size_t i = 0; i < config->cache_count; i++)
        cache = strcmp(config->caches[i].name, call->operand) == 0 ? &config->caches[i] : cache;
    struct error error;
    error_set(&error, "%s has no cache named '%s'", config->file,
              TEXT_SHOW(text_of(call->operand)));
    warming.link.channel.fd = -1;
    bool ok = cache &&
              key_list_open(&warming.list, config, cache, cli_value(call, "keys"), &error) &&
              node_link_open(&warming.link, config, &error) && warm_all(&warming, &error);
    key_list_close(&warming.list);
    node_link_close(&warming.link);
    config_free(config);
    return ok ? report(call, &warming) : cli_fail("%s", error.message);
}

const struct cli_command cli_warm = {
    .name = "warm",
    .operand = "CACHE",
    .summary = "Load a cache at a pace that its origin bears.",
    .details = "It lists the keys from the cache's table, and has the running node load them with\n"
               "one query at a time, behind its readers and within its limits.",
    .flags =
        {
            CLI_FLAG_CONFIG,
            {.name = "keys", .value = "FILE", .help = "Load these keys instead, one a line."},
            {.name = "limit", .value = "N", .help = "Stop after this many keys."},
            CLI_FLAG_JSON,
        },
    .run = run,
};
