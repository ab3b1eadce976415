#include "server/view.h"

#include "net/tls.h"

#include <stdlib.h>

struct view *view_create(const struct config *config, struct error *error)
{
    struct view *view = calloc(1, sizeof *view);
    if (!view || !(view->router = key_router_create(config)) ||
        !password_init(&view->password, config->password)) {
        error_set(error, "out of memory");
    } else if (!config->tls.certificate || (view->tls = tls_create_server(&config->tls, error))) {
        view->config = config;
        view->uses_memory = config->cache_count + config->aside_count > 0;
        return view;
    }
    view_destroy(view);
    return NULL;
}

void view_destroy(struct view *view)
{
    if (!view)
        return;
    if (view->router)
        key_router_destroy(view->router);
    tls_destroy(view->tls);
    free(view);
}
