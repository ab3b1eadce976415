/* The kind of origin that is a SQL database, for code that needs more of it than loads. */
#pragma once

#include "origin/origin.h"
#include "origin/sql/session.h"

/* The connection's session; NULL if its origin is of another kind, or memory has run out. */
struct sql_session *sql_session_of(struct origin_connection *connection);
