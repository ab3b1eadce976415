/* The values of MySQL's binary protocol. */
#pragma once

#include "origin/sql/driver.h"

#include <mysql.h>

/* Where the library puts one column of each row, or finds one parameter. */
struct mysql_cell {
    union {
        uint64_t integer;
        float single;
        double real;
        MYSQL_TIME time;
        char bytes[256]; /* what is longer is fetched when it is wanted */
    };
    unsigned long size;
    my_bool is_null;
};

enum sql_type mysql_cell_type(const MYSQL_FIELD *field);

MYSQL_BIND mysql_cell_bind_column(struct mysql_cell *cell, const MYSQL_FIELD *field);
MYSQL_BIND mysql_cell_bind_param(struct mysql_cell *cell, struct sql_value param);

/* `type` is that of the plain statement's column, of which a UNION's says less. */
struct sql_value mysql_cell_read(MYSQL_STMT *statement, unsigned index,
                                 const struct mysql_cell *cell, enum sql_type type,
                                 struct buffer *scratch);
