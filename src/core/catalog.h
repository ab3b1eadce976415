/*
 * A configuration as the core runs it: its caches and origins, and the way from a key to them. The
 * hit path reads the catalog, so it never changes; a reload makes another. That one takes over each
 * origin of the same name, and each cache for which all that the node holds is still right. The
 * rest are *retired*: their readers move on, and they last until their work has come back.
 */
#pragma once

#include "core/key.h"

struct core;

struct catalog {
    const struct config *config;
    struct key_router *router;
    struct cache **caches;         /* as in the configuration, then NULL */
    struct origin_queue **origins; /* likewise */
};

/* Makes the core run this configuration. If it fails, nothing has changed. */
bool catalog_adopt(struct core *core, const struct config *config, struct error *error);

/* Whether the catalog that was replaced still has work out. */
bool catalog_is_retiring(const struct core *core);
void catalog_free_retired(struct core *core);

/* Frees both. */
void catalog_free_all(struct core *core);
