/* The SQL that is particular to PostgreSQL: the types of placeholders, and batches. */
#pragma once

#include "origin/sql/plan.h"

#include <libpq-fe.h>

extern const struct sql_form postgres_forms[];

bool postgres_learn_slots(struct sql_session *session, struct sql_plan *plan);

/* From the driver: the types of a statement's parameters and columns. The caller clears it. */
PGresult *postgres_describe(struct sql_session *session, const char *text);

/* Writes a parameter as PostgreSQL reads it, within an array or by itself. */
void postgres_write_param(struct buffer *out, struct sql_value param, bool in_array);
