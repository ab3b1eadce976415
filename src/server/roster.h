/*
 * Every client of the node, for the commands by which one client sees another. Any worker may use
 * it. Its lock also guards each listed session's names against a change.
 */
#pragma once

#include "base/list.h"
#include "server/command.h"

#include <pthread.h>

struct roster {
    pthread_mutex_t lock;
    struct list clients;
};

struct blob;
struct server;

struct roster *roster_create(void); /* NULL when memory runs out; give it to free() */

void roster_add(struct client *client);
void roster_remove(struct client *client); /* before its socket is closed */

/* Replaces one of the client's names, and releases the old one. */
void roster_rename(struct client *client, struct blob **label, struct blob *name);

/*
 * The number at Redis of the connection that a client has to itself, or 0. With `as_target`, the
 * client keeps that connection from now on.
 */
int64_t roster_find_redis_id(const struct server *server, struct text id, bool as_target);

/* CLIENT INFO, CLIENT LIST and CLIENT KILL. */
void roster_describe(const struct call *call);
void roster_list(const struct call *call);
void roster_kill(const struct call *call);
