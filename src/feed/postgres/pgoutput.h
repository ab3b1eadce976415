/*
 * Decodes version 1 of pgoutput, PostgreSQL's logical replication protocol, into a reader's rows.
 * No I/O, and no trust in its input. For one thread.
 */
#pragma once

#include "base/arena.h"
#include "base/list.h"
#include "base/map.h"
#include "feed/reader.h"

enum {
    PGOUTPUT_MAX_COLUMNS = 1664
};

struct pgoutput {
    const struct reader_options *options;
    /* Whether a relation's rows are a watched table's. When that changes, raise `version`. */
    bool (*holds)(void *context, size_t table, uint32_t relation);
    void *context;
    uint64_t version;

    bool in_transaction;
    uint32_t xid;     /* of the last transaction that began */
    uint64_t end_lsn; /* of the last that committed */

    struct map by_oid; /* relations and types */
    struct list known;
    struct arena spellings; /* of the present row */
    struct cell old_row[PGOUTPUT_MAX_COLUMNS], new_row[PGOUTPUT_MAX_COLUMNS];
};

enum pgoutput_result {
    PGOUTPUT_FAILED,
    PGOUTPUT_MORE,
    PGOUTPUT_COMMITTED, /* the caller reports that, as it makes the positions */
};

/* Set the first three fields, and zero the rest. Free it even if this fails. */
bool pgoutput_init(struct pgoutput *decoder);
void pgoutput_free(struct pgoutput *decoder);

enum pgoutput_result pgoutput_decode(struct pgoutput *decoder, struct text message,
                                     struct error *error);

/* Whether keys can be made of a built-in type's values. */
bool pgoutput_spells(struct text type_name);
