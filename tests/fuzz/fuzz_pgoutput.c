/* pgoutput messages, each after its size in two bytes, through the decoder and into keys. */
#include "fuzz/fuzz.h"

#include "feed/changes.h"
#include "feed/cursor.h"
#include "feed/postgres/pgoutput.h"

static const char yaml[] =
    "origins: {db: {url: 'postgres://db/shop', feed: true}}\n"
    "caches:\n"
    "  product: {key: 'product:{id}', origin: db, table: product}\n"
    "  named:\n"
    "    {key: 'named:{name}:{ok}', origin: db, query: 'SELECT {name}, {ok}', watch: [\n"
    "      {table: product, columns: [note]}, {table: other, keys: 'SELECT {id}, {name}'},\n"
    "      {table: other, clear: true}]}\n";

static bool holds(void *context, size_t table, uint32_t relation)
{
    (void)context;
    return table == 0 || relation % 2;
}

static void check_items(void *context, const struct rule *rule)
{
    (void)context;
    struct text items = {rule->items.data, rule->committed_size};
    size_t count = 0;
    for (; items.size > 0; count++) {
        struct text item = changes_next_item(&items);
        assert(rule->watch->lookup || item.size <= KEY_MAX_SIZE);
    }
    assert(count == rule->committed_count * (rule->watch->lookup ? rule->watch->key.count : 1));
}

static void decode_all(struct pgoutput *decoder, struct changes *changes, struct cursor wire)
{
    enum pgoutput_result result = PGOUTPUT_MORE;
    struct error error;
    while (result != PGOUTPUT_FAILED && wire.left > 0) {
        size_t size = cursor_big(&wire, 2);
        result = pgoutput_decode(decoder, cursor_take(&wire, MIN(size, wire.left)), &error);
        if (result == PGOUTPUT_COMMITTED)
            decoder->options->sink.commit(changes, TEXT(""));
        if (size % 4 == 0)
            changes_take(changes, check_items, NULL);
        decoder->version += size % 7 == 0;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config *config;
    struct error error;
    if (!config)
        config = config_load(&(struct config_source){.yaml = yaml}, &error);
    struct changes changes;
    struct pgoutput *decoder = calloc(1, sizeof *decoder);
    if (!config || !decoder || !changes_init(&changes, config, config->origins))
        abort();
    struct reader_options options = {.tables = changes.tables,
                                     .table_count = changes.table_count,
                                     .sink = changes_sink(&changes)};
    decoder->options = &options;
    decoder->holds = holds;
    if (pgoutput_init(decoder))
        decode_all(decoder, &changes, cursor_of((struct text){(const char *)data, size}));
    pgoutput_free(decoder);
    free(decoder);
    changes_free(&changes);
    return 0;
}
