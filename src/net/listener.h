/* Listens on TCP and Unix addresses, and accepts connections on a thread of its own. */
#pragma once

#include "base/log.h"
#include "config/config.h"

struct listener;

struct listener_options {
    struct addresses addresses; /* outlive the listener */
    /* Takes a non-blocking socket, on the listener's thread. */
    void (*accept)(void *context, int fd);
    void (*pause)(void *context); /* there is no descriptor for a client, which waits a moment */
    void *context;
    struct log log;
};

/* A socket file that nothing listens on is replaced; any other file of that name is an error. */
struct listener *listener_start(const struct listener_options *options, struct error *error);

/* When this returns, `accept` is not running and the addresses are free. Accepts NULL. */
void listener_stop(struct listener *listener);
