/* Reaches a SQL database, describes and tries each of its caches, and says what would go wrong. */
#pragma once

#include "origin/origin.h"

void sql_review(struct origin_connection *connection, const struct log *findings);
