/*
 * The tables whose changes matter, as the server described them at one moment: those that are
 * watched, and those from which a foreign key cascades into them. It does no I/O. Its maker adds
 * the watched tables, describes each table on the list, which adds more, and finishes it.
 */
#pragma once

#include "feed/binlog/column.h"

enum {
    /* Columns that the server keeps for itself, after the user's: row versions and index terms. */
    CATALOG_MAX_HIDDEN = 64
};

/* One of the reader's watched tables. */
struct watcher {
    struct watcher *next;
    size_t index;
    const struct watched_table *watched;
    struct column **columns; /* for each watched column; NULL where the table lacks it */
    struct cell *cells[2];
};

/* Bits of a mask. */
enum change {
    CHANGE_DELETE = 1,
    CHANGE_UPDATE = 2,
};

/* A foreign key that changes its own table's rows when those of the parent change. */
struct link {
    struct link *next; /* of the same parent */
    struct table *child;
    struct strings child_columns, parent_names;
    struct column **parent_columns; /* NULL where the parent lacks one */
    unsigned fired_by;              /* the changes of a parent row that it acts on */
    bool deletes;                   /* on a delete, rather than setting NULL */
    uint64_t followed[2]; /* the last transaction in which a delete or update went down it */
};

struct table {
    struct table *next;
    const char *database, *name;
    struct watcher *watchers;
    struct link *links;

    struct column *columns;
    size_t column_count; /* 0 if it is not described */
    bool has_hidden_columns, is_versioned;
    uint64_t layout;              /* a hash of its description */
    const char *problem, *remedy; /* why its changes cannot be followed, and what mends it */

    bool is_doubted;  /* events may be older than this description */
    uint64_t cleared; /* the last transaction that reported all of its rows */

    /* From a table map of the current transaction. */
    struct table *next_mapped;
    uint64_t id;
    size_t mapped_count; /* 0 if the map does not fit the description */
};

struct catalog {
    struct arena arena;
    bool folds_names; /* lower_case_table_names is not 0 */
    struct table *tables;
    struct table **watched; /* by the reader's index */
    size_t watched_count;
    uint64_t layout; /* never 0 */
};

/* Functions that allocate give NULL or false when memory runs out. */
struct catalog *catalog_create(const struct watched_table *tables, size_t count,
                               const char *database, bool folds_names);
void catalog_destroy(struct catalog *catalog);

bool catalog_same_name(const struct catalog *catalog, const char *name, struct text other);
struct table *catalog_find(const struct catalog *catalog, struct text database, struct text name);

/* `creation` is what SHOW CREATE TABLE gives, with names in backticks. */
bool catalog_describe(struct catalog *catalog, struct table *table, const char *creation,
                      const struct column_definition *columns, size_t count);

void catalog_finish(struct catalog *catalog);

bool link_sets(const struct link *link, const char *child_column);

/* The parent's column that a link ties to this column of its child, or NULL. */
struct column *link_source(const struct link *link, const char *child_column);

/* Whether the parent's row holds all that the watcher of the link's child makes keys of. */
bool link_gives_keys(const struct link *link, const struct watcher *watcher);
