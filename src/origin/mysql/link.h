/* Opens a connection to MySQL or MariaDB. Any thread that blocks or ignores SIGPIPE. */
#pragma once

#include "config/config.h"
#include "origin/watchdog.h"

#include <mysql.h>

bool mysql_link_check_url(const struct url *url, struct error *error);

/* `watch` has been started, and is left watching the socket. The connection speaks utf8mb4. */
MYSQL *mysql_link_open(const struct url *url, struct watch *watch, struct error *error);
