/*
 * Makes deadlines hold against a server that has frozen. Client libraries block in calls that
 * cannot be cancelled, so a thread shuts the socket down under them.
 */
#pragma once

#include "base/list.h"

#include <stdint.h>

struct watchdog;

/* One connection's deadline. Its owner's thread calls the watch_ functions. */
struct watch {
    struct watchdog *watchdog;
    struct list link;
    int64_t deadline_ms;
    /* A duplicate, as a library may close its own and another thread be given the number. */
    int socket;
};

struct watchdog *watchdog_create(void);
void watchdog_destroy(struct watchdog *watchdog); /* accepts NULL */

/* Expires every watch, now and from now on. */
void watchdog_interrupt(struct watchdog *watchdog);

void watch_init(struct watch *watch, struct watchdog *watchdog);
void watch_start(struct watch *watch, int64_t deadline_ms);
void watch_stop(struct watch *watch);
bool watch_has_expired(const struct watch *watch);

/* Names the socket to shut down, in place of the last; -1 for none. Failure sets errno. */
bool watch_socket(struct watch *watch, int socket);

/* Waits for poll's `events` on a socket, which it watches from then on. */
bool watch_wait(struct watch *watch, int socket, short events);
