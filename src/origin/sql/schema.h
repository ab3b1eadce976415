/* A database's tables, as its catalog has them. For work on a session. */
#pragma once

#include "core/fence.h"
#include "origin/sql/session.h"

/* Lists are linked, in the catalog's order. */

struct sql_table_column {
    struct sql_table_column *next;
    const char *name;
    const char *collation; /* empty if it has none */
    bool folds;            /* whatever the database takes as equal, key_fold does too */
    enum fence fence;      /* that its collation needs */
};

struct sql_index {
    struct sql_index *next; /* the primary key comes first, then unique indexes */
    const char *name;
    bool is_primary, is_unique;
    const char *columns[32]; /* an expression is an empty name */
    size_t column_count;
};

struct sql_table {
    const char *quoted; /* its name, fit for a statement */
    bool is_view;
    struct sql_table_column *columns;
    struct sql_index *indexes;
};

/* `name` is `table` or `schema.table`; either part may be quoted, as one with a dot must be. */
bool sql_table_read(struct sql_session *session, const char *name, struct sql_table *table,
                    struct arena *arena);

/* For a column that has a collation and does not fold: what follows ALTER TABLE, if anything can.
 */
bool sql_table_recollate(struct sql_session *session, const char *name, const char *column,
                         struct buffer *clause);

/* These two take such a name, and do no I/O. The first returns whether it is well formed. */
bool sql_table_split(const char *name, struct buffer *schema, struct buffer *own);
void sql_table_quote(struct buffer *out, const struct sql_syntax *syntax, const char *name);

/* The column of that name, else one that differs only in letter case, else NULL. */
const struct sql_table_column *sql_table_column(const struct sql_table *table, const char *name);

struct sql_table_name {
    struct sql_table_name *next;
    const char *name; /* as sql_table_read takes it */
};

/* The tables that the session's user can read. */
bool sql_table_list(struct sql_session *session, struct sql_table_name **names,
                    struct arena *arena);
