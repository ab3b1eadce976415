#include "engine/sources.h"

#include "engine/crew.h"

#include <stdlib.h>

struct source {
    const struct sources *all;
    struct origin *origin;
    struct crew *crew;
};

struct sources {
    const struct config *config;
    void (*done)(void *context, struct batch *batch);
    void *context;
    struct source items[]; /* one for each origin, then one without */
};

static void run_batch(void *context, void **own, struct list *job)
{
    struct source *source = context;
    struct batch *batch = CONTAINER_OF(job, struct batch, link);
    if (*own || (*own = origin_connection_create(source->origin))) {
        origin_load(*own, batch);
    } else {
        batch->status = BATCH_UNREACHABLE;
        error_set(&batch->error, "out of memory");
    }
}

static void batch_done(void *context, struct list *job)
{
    const struct sources *sources = ((struct source *)context)->all;
    sources->done(sources->context, CONTAINER_OF(job, struct batch, link));
}

static void close_connection(void *own)
{
    origin_connection_destroy(own);
}

struct sources *sources_open(const struct config *config, const struct origin_loader *loader,
                             const struct log *log,
                             void (*done)(void *context, struct batch *batch), void *context,
                             struct error *error)
{
    struct sources *sources =
        calloc(1, sizeof *sources + (config->origin_count + 1) * sizeof(struct source));
    if (!sources) {
        error_set(error, "out of memory");
        return NULL;
    }
    *sources = (struct sources){config, done, context};
    bool ok = true;
    for (size_t i = 0; ok && i < config->origin_count; i++) {
        struct source *source = &sources->items[i];
        struct crew_work work = {"sw-origin", run_batch, batch_done, close_connection, source};
        source->all = sources;
        ok = (source->origin = origin_create(config, &config->origins[i], loader, log, error)) &&
             ((source->crew = crew_create(&work)) || FAIL(error, "out of memory"));
    }
    if (ok)
        return sources;
    sources_close(sources);
    return NULL;
}

bool sources_run(struct sources *sources, struct batch *batch)
{
    struct source *source = &sources->items[batch->cache->origin - sources->config->origins];
    if (crew_post(source->crew, &batch->link))
        return true;
    batch->status = BATCH_UNREACHABLE;
    return FAIL(&batch->error, "cannot start a thread for a query: %m");
}

void sources_interrupt(struct sources *sources)
{
    for (struct source *source = sources->items; source->origin; source++)
        origin_interrupt(source->origin);
}

void sources_close(struct sources *sources)
{
    for (size_t i = 0; sources && sources->items[i].origin; i++) {
        crew_destroy(sources->items[i].crew);
        origin_destroy(sources->items[i].origin);
    }
    free(sources);
}
