/* How an application reads and invalidates a row, on each side. One thread at a time uses one. */
#pragma once

#include "cli/drill/rig.h"

/* Set `rig` and leave the rest zero. It connects when it has to, and again after a failure. */
struct application {
    const struct rig *rig;
    struct node_link link;
    bool is_connected;
};

struct reading {
    int64_t stock; /* or STOCK_ABSENT, or STOCK_FAILED */
    bool is_hit, is_past_ttl;
};

bool application_connect(struct application *application, struct error *error);
void application_close(struct application *application);

struct reading application_read(struct application *application, int64_t id);

/* Whether the DEL was acknowledged. */
bool application_invalidate(struct application *application, int64_t id);
