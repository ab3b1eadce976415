#include "server/view.h"

#include <stdlib.h>

struct view *view_create(const struct config *config, struct error *error)
{
    struct view *view = calloc(1, sizeof *view);
    if (view && (view->router = key_router_create(config)) &&
        password_init(&view->password, config->password)) {
        view->config = config;
        return view;
    }
    view_destroy(view);
    error_set(error, "out of memory");
    return NULL;
}

void view_destroy(struct view *view)
{
    if (view && view->router)
        key_router_destroy(view->router);
    free(view);
}
