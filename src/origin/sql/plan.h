/*
 * How one cache is loaded, worked out from the schema of one moment. Connections share a plan,
 * which is immutable but for its count of owners and its signatures.
 */
#pragma once

#include "origin/sql/schema.h"

/* One use of a placeholder. */
struct sql_slot {
    size_t param;
    size_t token;
    enum sql_type type; /* what the database reads it as */
    const char *cast;   /* the database's name for that type, where statements need it */
    size_t size;        /* as its column's */
};

struct sql_plan {
    _Atomic size_t owners;
    struct arena arena;
    int64_t made_ms;
    const struct cache_config *cache;
    const struct sql_driver *driver;

    /* For a `table` cache, whose query selects the row's own key after the value's columns. */
    struct sql_table table;
    const struct sql_table_column *key_columns[CONFIG_MAX_PARAMS];
    bool is_indexed, is_unique; /* its key */

    struct sql_query query;
    struct sql_slot *slots;
    const char **marks; /* how the plain statement writes each slot */
    enum param_type types[CONFIG_MAX_PARAMS];
    enum fence fence;

    const char *plain; /* the statement for one key */
    struct sql_shape shape;
    size_t column_count; /* without a table's own key */
    size_t value_column; /* for the option `value` */
    struct text *labels; /* what precedes each in JSON, such as `,"name":` */

    const struct sql_form *form; /* or NULL */
    size_t max_keys;
    _Atomic uint64_t plain_signature, batch_signature;
};

/* Reads the schema, and runs none of the cache's statements. The caller is the one owner. */
struct sql_plan *sql_plan_create(struct sql_session *session, const struct cache_config *cache);
void sql_plan_release(struct sql_plan *plan); /* accepts NULL */

/* The table's column for a name in the configuration, or NULL after sql_fail. */
const struct sql_table_column *sql_plan_find_column(struct sql_session *session,
                                                    const struct cache_config *cache,
                                                    const struct sql_table *table,
                                                    const char *name);

/*
 * Writes a table cache's batch as a join with what `write_keys` writes: a relation `k` with the
 * columns seawall_n, seawall_p0, seawall_p1 and so on.
 */
void sql_plan_write_join(struct buffer *out, const struct sql_plan *plan,
                         void (*write_keys)(struct buffer *out, const struct sql_plan *plan),
                         const char *join);

/* Sets `fence`, once the slots are known. */
bool sql_plan_learn_fence(struct sql_session *session, struct sql_plan *plan);

/* Whether a column of a query's result is named as one of its tables' columns that folds. */
bool sql_query_folds(struct sql_session *session, const struct sql_query *query, const char *column,
                     bool *folds);

/* A driver's `learn_slots`, where the type must come from what a placeholder is compared with. */
bool sql_plan_probe_slots(struct sql_session *session, struct sql_plan *plan);
