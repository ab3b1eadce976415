/*
 * A byte for the placeholders' types, two key patterns that each end in a NUL, and a key. The key
 * is routed, split, validated and folded.
 */
#include "core/key.h"
#include "fuzz/fuzz.h"
#include "origin/json.h"

static struct config *load_patterns(struct text *input)
{
    struct buffer yaml = {0};
    struct error error;
    buffer_append(&yaml, TEXT("passthrough: ['*:lock']\n"
                              "origins: {db: {url: 'postgres://db/shop'}}\ncaches:\n"));
    for (int i = 0; i < 2; i++) {
        char *pattern = fuzz_take_string(input);
        buffer_printf(&yaml, "  c%d: {origin: db, table: t, key: ", i);
        json_write_string(&yaml, text_of(pattern));
        buffer_append(&yaml, TEXT("}\n"));
        free(pattern);
    }
    struct config *config =
        config_load(&(struct config_source){.yaml = buffer_string(&yaml)}, &error);
    buffer_free(&yaml);
    return config;
}

static void check_parts(const struct cache_config *cache, struct text key,
                        const struct key_params *params)
{
    for (size_t i = 0; i < cache->param_count; i++) {
        assert(text_equal(fuzz_take(&key, cache->literals[i].size), cache->literals[i]));
        assert(text_equal(fuzz_take(&key, params->values[i].size), params->values[i]));
    }
    assert(text_equal(key, cache->literals[cache->param_count]));
}

static void try_key(const struct config *config, struct text key, unsigned type_digits)
{
    struct key_router *router = key_router_create(config);
    struct key_params params;
    bool fits =
        key_split(&config->caches[0], key, &params) || key_split(&config->caches[1], key, &params);
    const struct cache_config *cache = key_route(router, key, &params);
    key_router_destroy(router);
    assert((cache != NULL) == (fits && !key_matches_any(config->passthrough, key)));
    if (!cache)
        return;
    check_parts(cache, key, &params);

    enum param_type types[CONFIG_MAX_PARAMS];
    struct buffer scratch = {0};
    struct error error;
    for (size_t i = 0; i < cache->param_count; i++, type_digits /= PARAM_UUID + 1)
        types[i] = type_digits % (PARAM_UUID + 1);
    assert(key_validate(cache, types, &params, &error) || !strchr(error.message, '\n'));
    assert(key.size > KEY_MAX_SIZE || key_fold(cache, key, &params, &scratch).size <= KEY_MAX_SIZE);
    buffer_free(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = fuzz_input(data, size);
    unsigned type_digits = fuzz_take_byte(&input);
    struct config *config = load_patterns(&input);
    if (config)
        try_key(config, input, type_digits);
    config_free(config);
    return 0;
}
