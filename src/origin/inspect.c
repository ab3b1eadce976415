#include "origin/inspect.h"

#include "origin/kind.h"

static void inspect(const struct config *config, const struct origin_config *own, bool offline,
                    const struct log *findings)
{
    struct error error;
    struct origin *origin = origin_create(config, own, NULL, &(struct log){0}, &error);
    if (!origin) {
        log_write(findings, LOG_LEVEL_ERROR, "%s", error.message);
        return;
    }
    struct origin_connection *connection = origin_connection_create(origin);
    if (!connection)
        log_write(findings, LOG_LEVEL_ERROR, "out of memory");
    else if (!offline && origin->kind->inspect)
        origin->kind->inspect(connection, findings);
    origin_connection_destroy(connection);
    origin_destroy(origin);
}

void origin_inspect(const struct config *config, bool offline, const struct log *findings)
{
    for (size_t i = 0; i < config->origin_count; i++)
        if (config->origins[i].kind != ORIGIN_LOADER) /* which is some program's */
            inspect(config, &config->origins[i], offline, findings);
}
