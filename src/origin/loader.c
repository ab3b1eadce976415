/* The origin that is a program's callback. It has no schema, so keys are as configured. */
#include "core/key.h"
#include "origin/kind.h"

static bool create(struct origin *origin, struct error *error)
{
    return origin->loader.load ||
           FAIL(error, "%s:%d: origin '%s' is a loader, which only a program can provide",
                origin->config->file, origin->own->line, origin->own->name);
}

static void load(struct origin_connection *connection, struct batch *batch)
{
    const struct origin_loader *loader = &connection->origin->loader;
    const struct cache_config *cache = batch->cache;
    origin_describe_plainly(batch, loader->max_keys);

    size_t valid = 0;
    for (size_t i = 0; i < batch->count; i++)
        valid += origin_admit(cache, batch->types, &batch->loads[i], &(struct key_params){0});
    if (valid > 0)
        loader->load(loader->context, batch);
}

const struct origin_kind_functions loader_kind = {.create = create, .load = load};
