/* What a MySQL or MariaDB server says of itself and of its binlog. For one thread. */
#pragma once

#include "base/arena.h"
#include "feed/binlog/connection.h"
#include "feed/binlog/position.h"

struct server {
    struct connection connection;
    struct arena arena;
    const char *account; /* the user, as GRANT takes it */
    bool is_mariadb;
    uint32_t id;
    uint64_t identity;
    bool has_gtids, folds_names, logs_cascades;
    struct strings names, values; /* of the settings that matter */
    /* binlog-do-db and binlog-ignore-db, with commas between names; server_find_end reads them. */
    const char *only_databases, *ignored_databases;
};

/* `connection` has been initialized, and the rest is zeros. */
bool server_open(struct server *server, const struct url *url);
void server_close(struct server *server);

/* As it was when the server was opened; empty if there is no such setting. */
const char *server_setting(const struct server *server, const char *name);
bool server_setting_is(const struct server *server, const char *name, const char *value);

/* Moves `end` to where the binlog ends now. */
bool server_find_end(struct server *server, struct position *end);

/* Fills an empty set with all that is in the binlog, and perhaps what is about to be. */
bool server_find_gtids(struct server *server, struct gtid_set *set);

/* The same without other servers' transactions that it has logged but not yet committed. */
bool server_find_applied_gtids(struct server *server, struct gtid_set *set);

/* Sets `hides` if it applies another server's changes without logging them. */
bool server_hides_replication(struct server *server, bool *hides);

bool server_logs_database(const struct server *server, const char *database);
