/* A configuration, and after a NUL, a key that is routed, validated and folded by it. */
#include "core/key.h"
#include "fuzz/fuzz.h"

#include <assert.h>
#include <stdlib.h>

static void try_key(const struct config *config, struct text key)
{
    struct key_router *router = key_router_create(config);
    struct key_params params;
    const struct cache_config *cache =
        key.size <= KEY_MAX_SIZE ? key_route(router, key, &params) : NULL;
    if (cache) {
        enum param_type types[CONFIG_MAX_PARAMS];
        struct buffer scratch = {0};
        struct error error;
        for (size_t i = 0; i < cache->param_count; i++)
            types[i] = cache->params[i].type;
        assert(key_validate(cache, types, &params, &error) || !strchr(error.message, '\n'));
        assert(key_fold(cache, key, &params, &scratch).size <= KEY_MAX_SIZE);
        buffer_free(&scratch);
    }
    key_router_destroy(router);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *yaml = strndup(size ? (const char *)data : "", size);
    size_t used = MIN(strlen(yaml) + 1, size);
    struct error error;
    struct config *config =
        config_load(&(struct config_source){.file = "fuzz", .yaml = yaml}, &error);
    if (config) {
        try_key(config, (struct text){size ? (const char *)data + used : "", size - used});
        config_free(config);
    }
    free(yaml);
    return 0;
}
