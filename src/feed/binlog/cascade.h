/* What foreign keys do to other tables, which only MySQL 9.6 and later write to the binlog. */
#pragma once

#include "feed/binlog/report.h"

/* The row in the table's cells was deleted or updated. */
void cascade_row(struct report *report, struct table *table, enum change change);

/* Any of the table's rows may have been deleted or updated. Reports the table itself too. */
void cascade_table(struct report *report, struct table *table, const char *why);
