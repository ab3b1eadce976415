/* The table of kinds, and what all of them share. An origin is for any thread. */
#include "origin/kind.h"

#include "core/key.h"
#include "origin/sql/driver.h"

#include <stdatomic.h>
#include <stdlib.h>

static const struct {
    const struct origin_kind_functions *functions;
    const void *variant;
} kinds[] = {
    [ORIGIN_SQLITE] = {&sql_kind, &sqlite_driver},
    [ORIGIN_POSTGRES] = {&sql_kind, &postgres_driver},
    [ORIGIN_MYSQL] = {&sql_kind, &mysql_driver},
    [ORIGIN_HTTP] = {&http_kind, NULL},
    [ORIGIN_LOADER] = {&loader_kind, NULL},
};

struct origin *origin_create(const struct config *config, const struct origin_config *own,
                             const struct origin_loader *loader, const struct log *log,
                             struct error *error)
{
    struct origin *origin = calloc(1, sizeof *origin);
    if (!origin) {
        error_set(error, "out of memory");
        return NULL;
    }
    origin->kind = kinds[own->kind].functions;
    origin->variant = kinds[own->kind].variant;
    origin->config = config;
    origin->own = own;
    origin->log = *log;
    if (loader)
        origin->loader = *loader;
    if (origin->kind->create && !origin->kind->create(origin, error)) {
        origin_destroy(origin);
        return NULL;
    }
    return origin;
}

void origin_interrupt(struct origin *origin)
{
    if (origin->kind->interrupt)
        origin->kind->interrupt(origin);
}

void origin_destroy(struct origin *origin)
{
    if (origin && origin->kind->destroy)
        origin->kind->destroy(origin);
    free(origin);
}

struct origin_connection *origin_connection_create(struct origin *origin)
{
    struct origin_connection *connection = calloc(1, sizeof *connection);
    if (connection)
        connection->origin = origin;
    return connection;
}

void origin_connection_destroy(struct origin_connection *connection)
{
    if (connection && connection->state)
        connection->origin->kind->close(connection);
    free(connection);
}

static void log_reachability(struct origin *origin, const struct batch *batch)
{
    bool is_down = batch->status == BATCH_UNREACHABLE;
    if (batch->status == BATCH_TIMED_OUT || atomic_exchange(&origin->is_down, is_down) == is_down)
        return;
    if (is_down)
        log_write(&origin->log, LOG_LEVEL_ERROR, "origin %s is unreachable: %s", origin->own->name,
                  batch->error.message);
    else
        log_write(&origin->log, LOG_LEVEL_INFO, "origin %s is back", origin->own->name);
}

void origin_load(struct origin_connection *connection, struct batch *batch)
{
    batch->status = BATCH_DONE;
    connection->origin->kind->load(connection, batch);
    log_reachability(connection->origin, batch);
}

void origin_describe_plainly(struct batch *batch, size_t max_keys)
{
    const struct cache_config *cache = batch->cache;
    for (size_t i = 0; i < cache->param_count; i++)
        batch->types[i] = cache->params[i].type ? cache->params[i].type : PARAM_TEXT;
    batch->max_keys = max_keys;
    batch->described = true;
}

bool origin_admit(const struct cache_config *cache, const enum param_type *types, struct load *load,
                  struct key_params *params)
{
    struct error error = {"the key does not fit its cache's pattern"};
    if (key_split(cache, load->key, params) && key_validate(cache, types, params, &error))
        return true;
    origin_refuse(load, LOAD_INVALID, "%s", error.message);
    return false;
}

void origin_refuse(struct load *load, enum load_status status, const char *format, ...)
{
    struct error cause;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&cause, format, arguments);
    va_end(arguments);
    blob_release(load->value);
    load->value = blob_copy(text_of(cause.message));
    load->status = status;
}
