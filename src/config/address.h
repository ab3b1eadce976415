/* Addresses and paths. An error never quotes the text, which may be a misplaced secret. */
#pragma once

#include "base/arena.h"
#include "config/config.h"

/* HOST, HOST:PORT or [IPV6]:PORT, split in place. A missing host is "", and a missing port 0. */
bool address_split(char *text, struct address *address, struct error *error);

/* What to listen on: HOST:PORT, :PORT for every interface, PORT for loopback, or unix:PATH. */
bool address_parse(struct arena *arena, char *text, const char *folder, struct address *address,
                   struct error *error);

/* Whether only this machine can reach it. No name but `localhost` is trusted to be. */
bool address_is_local(const struct address *address);

bool address_equal(const struct address *a, const struct address *b);

/* Makes a path absolute, from `folder` or, after `~/`, from home. NULL when memory runs out. */
const char *path_resolve(struct arena *arena, const char *path, const char *folder);
