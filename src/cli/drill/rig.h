/*
 * The throwaway servers of one run: a Redis process and, on Seawall's side, a node in this process.
 * They listen on free loopback ports under a random password, so the drill cannot take another
 * server for its own. Only the main thread starts and stops them.
 */
#pragma once

#include "cli/drill/database.h"
#include "cli/drill/scenario.h"
#include "cli/node.h"
#include "cli/sandbox.h"
#include "server/server.h"

#define RIG_KEY_PREFIX "product:"

struct rig {
    const struct sandbox *sandbox;
    const struct scenario *scenario;
    struct database *database;

    char password[33];
    uint16_t port; /* that clients use: the node's if there is one, or else Redis's */
    pid_t redis;
    struct origin_loader loader;
    struct logger logger; /* has no file: the staged faults are no news */
    struct engine *engine;
    struct server *server;
};

/* The caller sets the first three members, and the others to zero. Stop it even if this fails. */
bool rig_start(struct rig *rig, enum side side, struct error *error);
void rig_stop(struct rig *rig);

/* Any one thread, while the main one waits. */
void rig_kill_redis(struct rig *rig);

/* Any thread. Close the link even if this fails. */
bool rig_connect(const struct rig *rig, struct node_link *link, struct error *error);
