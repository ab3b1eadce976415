/* URLs as people type them. An error never quotes one. */
#pragma once

#include "base/arena.h"
#include "config/config.h"

/* SCHEME://[USER[:PASSWORD]@][HOST[:PORT],...][/PATH][?NAME=VALUE&...] */
bool url_parse(struct arena *arena, const char *text, struct url *url, struct error *error);
