/* `seawall plan`: replays a trace of keys on the real memory tier. */
#include "base/hash.h"
#include "base/moment.h"
#include "cli/cli.h"
#include "store/store.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_ENTRIES = 1000000000,
    /* So much that only the number of entries binds. What is not used is not taken. */
    BUDGET_BYTES_PER_ENTRY = 256,
    BUDGET_BYTES = 16 << 20,
};

struct replay {
    struct store *store;
    int64_t requests, hits;
};

static int64_t never_discard(void *context, const void *stamp)
{
    (void)context;
    (void)stamp;
    return TIME_NEVER;
}

/* A digest stands for the key, so that all entries weigh the same and any length of key will do. */
static bool replay_key(struct replay *replay, struct text key)
{
    static const char stamp[STORE_STAMP_SIZE];
    uint64_t digest = hash_text(key, 0);
    struct store_item item = {.key = {(const char *)&digest, sizeof digest}, .stamp = stamp};
    item.hash = store_hash(replay->store, item.key);
    const struct store_entry *entry = store_find(replay->store, item.key, item.hash);
    replay->requests++;
    if (!entry)
        return store_put(replay->store, &item, 0);
    replay->hits++;
    store_touch(entry);
    return true;
}

/* Returns what went wrong, or NULL. */
static const char *replay_file(struct replay *replay, FILE *file)
{
    const char *problem = NULL;
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; !problem && (size = getline(&line, &capacity, file)) >= 0;) {
        struct text key = text_trim_line((struct text){line, (size_t)size});
        if (memchr(key.data, '\0', key.size))
            problem = "it is not plain text; if it is compressed, unpack it into `--trace -`";
        else if (key.size && !replay_key(replay, key))
            problem = "out of memory";
    }
    if (!problem && !feof(file))
        problem = strerror(errno);
    free(line);
    return problem || replay->requests ? problem : "it has no keys";
}

static enum cli_status report(const struct cli_call *call, const struct replay *replay,
                              int64_t entries)
{
    double hit_ratio = (double)replay->hits / (double)replay->requests;
    if (cli_value(call, "json"))
        return cli_print_json(json_pack("{sI sI sI sf}", "entries", (json_int_t)entries, "requests",
                                        (json_int_t)replay->requests, "hits",
                                        (json_int_t)replay->hits, "hit_ratio", hit_ratio));
    printf("entries: %" PRId64 "\nrequests: %" PRId64 "\nhits: %" PRId64 "\nhit_ratio: %.4f\n",
           entries, replay->requests, replay->hits, hit_ratio);
    return CLI_OK;
}

static enum cli_status run(const struct cli_call *call)
{
    const char *path = cli_value(call, "trace");
    int64_t entries = 0;
    if (!cli_integer(call, "entries", 1, MAX_ENTRIES, &entries))
        return CLI_MISUSE;
    if (!path || !entries)
        return cli_misuse(call->command, "give both --trace FILE and --entries N");
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "r");
    if (!file)
        return cli_fail("cannot read %s: %s", path, strerror(errno));

    struct replay replay = {
        .store = store_create(&(struct store_options){
            .budget_bytes = BUDGET_BYTES + (size_t)entries * BUDGET_BYTES_PER_ENTRY,
            .max_entries = (size_t)entries,
            .discard_ms = never_discard,
        })};
    const char *problem = replay.store ? replay_file(&replay, file) : "out of memory";
    enum cli_status status =
        problem ? cli_fail("cannot replay %s: %s", path, problem) : report(call, &replay, entries);
    store_destroy(replay.store);
    if (file != stdin)
        fclose(file);
    return status;
}

const struct cli_command cli_plan = {
    .name = "plan",
    .summary = "Find the hit ratio that a memory tier of some size would give.",
    .details = "Replays a trace on the real memory tier, from empty: each miss stores its key.\n"
               "Reports hit_ratio, from 0 to 1.",
    .flags =
        {
            {.name = "trace", .value = "FILE", .help = "One key a line; - for standard input."},
            {.name = "entries", .value = "N", .help = "How many entries the tier holds."},
            CLI_FLAG_JSON,
        },
    .run = run,
};
