/*
 * What a statement that is logged as text may have done. It is in the client's character set and
 * SQL mode, so it is not parsed: its first words and the names that occur in it must do.
 */
#pragma once

#include "base/text.h"

enum statement_kind {
    STATEMENT_UNKNOWN,  /* it may have changed any row and any table's definition */
    STATEMENT_WRITE,    /* through triggers, views and routines it may reach any table */
    STATEMENT_ALTER,    /* changes the rows and definitions of tables that it names */
    STATEMENT_TRUNCATE, /* changes only their rows */
    STATEMENT_CREATE,   /* changes only their definitions */
    STATEMENT_DROP_DATABASE,
    STATEMENT_GRANT,
    STATEMENT_HARMLESS,
    STATEMENT_BEGIN,
    STATEMENT_END,
    STATEMENT_XA_START,
    STATEMENT_XA_END,
    STATEMENT_XA_COMMIT,
    STATEMENT_XA_ROLLBACK,
};

/* `rest` is what follows the words that decided it: for XA, the transaction's name. */
enum statement_kind statement_classify(struct text sql, struct text *rest);

/* Errs towards yes. */
bool statement_mentions(struct text sql, const char *name);
