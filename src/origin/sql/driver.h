/*
 * What differs between SQL databases. A driver's functions run on the thread that has the session;
 * those that return false or NULL have called sql_fail.
 */
#pragma once

#include "core/key.h"
#include "origin/sql/query.h"
#include "origin/sql/value.h"

struct sql_session;
struct sql_plan;

struct sql_column {
    const char *name;
    enum sql_type type;
    uint32_t detail; /* the driver's */
    size_t size;     /* the most bytes of a binary column, where the database says; else 0 */
};

/* What a statement returns. */
struct sql_shape {
    struct sql_column *columns;
    size_t count;
    uint64_t signature; /* of the names and types; it changes when the schema does */
};

/* A way to ask for many keys in one statement, whose last column counts the key from 1. */
struct sql_form {
    size_t max_keys;
    /* Returns false if the form does not suit the plan. */
    bool (*write)(struct buffer *out, const struct sql_plan *plan, size_t key_count);
    /*
     * Writes all the keys as parameters, each with a NUL after it, so that one statement serves any
     * number. If NULL, the statement takes the slots of one key after another's.
     */
    void (*pack)(struct buffer *out, const struct sql_plan *plan, const struct key_params *keys,
                 size_t key_count);
};

enum sql_step {
    SQL_STEP_ROW,
    SQL_STEP_END,
    SQL_STEP_FAILED
};

struct sql_driver {
    struct sql_syntax syntax;
    bool times_are_text; /* so a key spells a time as its row does */
    bool has_unsigned;   /* an integer may be above INT64_MAX */

    /* Checks the URL's options, with no I/O. */
    bool (*check_url)(const struct url *url, struct error *error);
    /* Sets the session's `link`, read-only. `disconnect` follows even a failure. */
    bool (*connect)(struct sql_session *session);
    void (*disconnect)(struct sql_session *session);
    /* Around each piece of work; may be NULL. */
    bool (*begin)(struct sql_session *session);
    void (*end)(struct sql_session *session);

    /* Does not run the statement. */
    bool (*describe)(struct sql_session *session, const char *text, struct sql_shape *shape,
                     struct arena *arena);
    void *(*prepare)(struct sql_session *session, const char *text);
    void (*release)(struct sql_session *session, void *statement);

    /* The parameters last until the rows end. */
    bool (*execute)(struct sql_session *session, void *statement, const struct sql_value *params,
                    size_t count);
    enum sql_step (*step)(struct sql_session *session, void *statement);
    /* After the first step: as `describe` would give it now. */
    uint64_t (*signature)(struct sql_session *session, void *statement);
    /* Lasts until the next call. Without its column, a value comes as the database spells it. */
    struct sql_value (*value)(struct sql_session *session, void *statement, size_t index,
                              const struct sql_column *column);
    /* Stops before the rows end. If NULL, the connection is closed instead. */
    void (*abandon)(struct sql_session *session, void *statement);

    /* Sets the type and the mark of each of the plan's slots. */
    bool (*learn_slots)(struct sql_session *session, struct sql_plan *plan);
    /*
     * Best first, ending with an empty one. NULL for a database within the process, where a batch
     * is one transaction in which the plain statement runs for each key.
     */
    const struct sql_form *forms;

    /* Catalog queries; schema.c says what they take and give. */
    const char *tables_query, *columns_query, *indexes_query, *recollation_query;
    bool columns_query_repeats; /* it takes its parameters twice */
};

extern const struct sql_driver sqlite_driver, postgres_driver, mysql_driver;
