/* PostgreSQL's types, and their values as it writes them in a session of ours. */
#pragma once

#include "origin/sql/session.h"

#include <libpq-fe.h>

#define POSTGRES_OUTPUT_SETTINGS                                             \
    "SET TimeZone = UTC; SET DateStyle = ISO; SET IntervalStyle = iso_8601;" \
    "SET bytea_output = hex; SET extra_float_digits = 3;"

struct postgres_type {
    enum sql_type type; /* of its elements, if it is an array */
    uint32_t detail;
    const char *name; /* fit for a cast, and with no length that would cut a value short */
};

/* The common type of this OID or of this name, or NULL. */
const struct postgres_type *postgres_type_common(int64_t oid, struct text name);

/* Asks the catalog about any but the common types. A domain is taken as what it is based on. */
bool postgres_type_find(struct sql_session *session, Oid oid, struct postgres_type *type,
                        struct arena *arena);

bool postgres_type_is_array(const struct postgres_type *type);

/* The result is in `text` or in `scratch`. */
struct sql_value postgres_value(const struct sql_column *column, struct text text,
                                struct buffer *scratch);
