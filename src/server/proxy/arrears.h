/*
 * The plain namesakes of caches' keys that Redis could not be told to unlink. They are sent when it
 * is back, on the connections that probe it. For the proxy's worker only.
 */
#pragma once

#include "server/aside/runner.h"

struct proxy;

struct arrears {
    struct runner runner;
    struct list waiting;
    size_t bytes; /* of those, and of the ones that the runner has */
};

void arrears_add(struct proxy *proxy, int64_t database, struct text key);
void arrears_tick(struct proxy *proxy);
void arrears_free(struct arrears *arrears); /* after the topology has gone */
