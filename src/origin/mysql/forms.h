/* Batches for MySQL and MariaDB, which has no LATERAL. */
#pragma once

#include "origin/sql/plan.h"

extern const struct sql_form mysql_forms[];
