/* URLs as people type them. An error never quotes one. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "config/config.h"

/* SCHEME://[USER[:PASSWORD]@][HOST[:PORT],...][/PATH][?NAME=VALUE&...] */
bool url_parse(struct arena *arena, const char *text, struct url *url, struct error *error);

/* Percent-escapes all but letters, digits, -._~ and `also_plain`. `part` may be NULL. */
void url_write_escaped(struct buffer *out, const char *part, const char *also_plain);

/* Writes `text`, which parsed as `url`, with its credentials escaped for a stricter parser. */
void url_write_strictly(struct buffer *out, const char *text, const struct url *url);
