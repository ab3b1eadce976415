/*
 * What PostgreSQL's catalog says of the watched tables. The stream says nothing of ALTER, DROP, or
 * a partition that comes or goes, so those show only here. Its query takes no lock on any table.
 */
#pragma once

#include "base/buffer.h"
#include "feed/reader.h"
#include "origin/sql/session.h"

#define PUBLICATION "seawall"

enum table_fault {
    TABLE_FOLLOWED,
    TABLE_MISSING,
    TABLE_NOT_LOGGED, /* a view, a foreign table, an unlogged one */
    TABLE_UNPUBLISHED,
    TABLE_FILTERED,
    TABLE_PARTLY_PUBLISHED, /* the publication leaves some kinds of change out */
    TABLE_MIXED_IDENTITY,
};

struct catalog_table {
    uint64_t signature; /* it changes with whatever may alter rows behind the stream's back */
    uint64_t listing;   /* and this with how it is published */
    enum table_fault fault;
    char culprit[140];       /* the table, or its partition that is at fault; quoted as need be */
    char identity;           /* its own replica identity */
    struct buffer relations; /* the OIDs under which its rows may come */
};

struct postgres_catalog {
    const struct reader_options *options;
    struct buffer names;  /* as an array literal */
    uint32_t publication; /* its OID, or 0 */
    struct catalog_table *tables;
};

/* Free it even if this fails. */
bool postgres_catalog_init(struct postgres_catalog *catalog, const struct reader_options *options);
void postgres_catalog_free(struct postgres_catalog *catalog);

/* `version` is as server_version_num. */
bool postgres_catalog_read(struct postgres_catalog *catalog, struct sql_session *session,
                           int version, struct error *error);

bool postgres_catalog_holds(void *catalog, size_t table, uint32_t relation);

/* For a table with a fault. */
void postgres_catalog_explain(const struct postgres_catalog *catalog, size_t table,
                              struct error *problem, struct error *remedy);
