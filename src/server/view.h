/* What a worker knows of the configuration. It never changes: a reload gives each worker another.
 */
#pragma once

#include "core/key.h"
#include "server/password.h"

struct view {
    const struct config *config;
    struct key_router *router;
    struct password password;
    bool uses_memory; /* there is a cache of either mode */
    struct tls *tls;  /* for TCP listeners, or NULL */
};

struct view *view_create(const struct config *config, struct error *error);
void view_destroy(struct view *view); /* accepts NULL */
