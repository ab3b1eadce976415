/* The feed's own small queries, with rows as C strings, in which NULL is empty and true is `t`. */
#pragma once

#include "origin/sql/session.h"

enum {
    POSTGRES_QUERY_MAX_COLUMNS = 16
};

struct postgres_query {
    const char *text;
    const char *param; /* $1, or NULL */
    size_t column_count;
    bool (*take)(void *context, const char *const *row); /* false means that memory ran out */
    void *context;
};

bool postgres_query(struct sql_session *session, const struct postgres_query *query,
                    struct error *error);

uint64_t postgres_parse_lsn(const char *text); /* 0 if it is none */
