/* What a server must allow and log for its binlog to be followed, and what mends each lack. */
#pragma once

#include "feed/binlog/server.h"
#include "feed/reader.h"

/* Those without which nothing can be followed. Sets the connection's error to the first unmet. */
bool preconditions_require(struct server *server);

/* All of them, on a server that is not yet open. `stream` is a closed connection to try. */
void preconditions_check(struct server *server, struct connection *stream,
                         const struct reader_options *options,
                         const struct reader_findings *findings);
