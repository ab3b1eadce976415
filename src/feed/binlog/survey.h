/* Reads the catalog from a server, and notes each table's problem. */
#pragma once

#include "feed/binlog/catalog.h"
#include "feed/binlog/server.h"

/* Follows a server_find_end. NULL, with the connection's error, on failure. */
struct catalog *survey_tables(struct server *server, const struct reader_options *options);
