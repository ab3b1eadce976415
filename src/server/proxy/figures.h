/* Makes one INFO of Seawall's and those of Redis's primaries, as of one standalone server. */
#pragma once

#include "base/buffer.h"

void figures_merge(struct text own, const struct text *theirs, size_t count, struct buffer *out);
