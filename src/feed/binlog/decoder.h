/*
 * Turns binlog events into reports of changed rows, and keeps the position. It does no I/O and
 * cannot fail: whatever it cannot read is reported as a change of all that it might have touched.
 */
#pragma once

#include "feed/binlog/position.h"
#include "feed/binlog/report.h"
#include "feed/binlog/spell.h"
#include "feed/binlog/unpack.h"

enum decoder_state {
    DECODER_BETWEEN_FILES,
    DECODER_BETWEEN_TRANSACTIONS, /* the only state in which `position` can be resumed from */
    DECODER_IN_STATEMENT,         /* a transaction that its one statement ends */
    DECODER_IN_TRANSACTION,
};

struct decoder {
    struct report report;
    struct transcoder transcoder;
    struct catalog *catalog;
    bool needs_catalog;     /* give it a new one before the next transaction */
    struct place doubt_end; /* events before this may be older than the catalog */

    enum decoder_state state;
    struct position position;
    bool has_checksums;
    struct buffer committed_xids; /* XA transactions that changed rows, until its user clears it */

    /* Of the current transaction. */
    struct gtid_range gtid;
    struct table *mapped;
    struct buffer xid;
    struct unpacker unpacker;
};

void decoder_init(struct decoder *decoder, const struct reader_options *options,
                  struct transcoder transcoder);
void decoder_free(struct decoder *decoder);

/* Readies it for a new stream, which starts with the name of its file. */
void decoder_rewind(struct decoder *decoder);

/*
 * Gives it a catalog to own, which was read before the binlog reached `end`. Up to there, rows of a
 * table that may have been different are not decoded. For a first catalog, `position.layout` says.
 */
void decoder_adopt(struct decoder *decoder, struct catalog *catalog, struct place end);

/* Returns the event's type. */
uint8_t decoder_take(struct decoder *decoder, struct text bytes);

/* For decoder_take: the events that change rows. */
void decoder_take_statement(struct decoder *decoder, struct event *event);
void decoder_take_map(struct decoder *decoder, struct event *event);
bool decoder_take_rows(struct decoder *decoder, struct event *event); /* false if of another type */
void decoder_end_transaction(struct decoder *decoder);
void decoder_doubt_everything(struct decoder *decoder, const char *why);
