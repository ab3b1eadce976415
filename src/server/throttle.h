/*
 * `client_rate`: what each client may send, across all its connections, with a burst of one
 * second's worth. Any thread; it takes no lock. Clients that crowd one bucket of the fixed table
 * share an allowance, so none escapes by numbers.
 */
#pragma once

#include "base/text.h"

struct throttle {
    uint64_t seed;
    struct allowance {
        _Atomic uint64_t client;
        _Atomic int64_t spent_until_ns; /* when it will have its whole burst again */
    } buckets[4096][4];
};

/* Tells a client by its name, or with none by its socket's address. Never 0. */
uint64_t throttle_identify(const struct throttle *throttle, struct text name, int fd);

bool throttle_take(struct throttle *throttle, uint64_t client, double per_second, int64_t now_ms);
