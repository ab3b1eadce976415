/* What the steps of one config_load share. Private to this folder. */
#pragma once

#include "base/arena.h"
#include "config/config.h"

struct loader {
    struct config *config;
    struct arena *arena;  /* lives as long as the configuration */
    struct arena scratch; /* lives as long as the load */
    const char *folder;   /* absolute; relative paths start here */
    bool has_loader;
    struct error *error;
};

/* Sets the error to FILE:LINE and the message. */
void loader_report(struct loader *loader, int line, const char *format, ...) PRINTF_LIKE(3);

/* For `return REFUSE(loader, line, "...")` in a function that returns whether it succeeded. */
#define REFUSE(loader, line, ...) (loader_report(loader, line, __VA_ARGS__), false)

/* Whether an allocation succeeded; if not, the error says so. */
static inline bool loader_has(struct loader *loader, const void *allocation)
{
    return allocation || FAIL(loader->error, "%s: out of memory", loader->config->file);
}
