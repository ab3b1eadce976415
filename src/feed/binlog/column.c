#include "feed/binlog/column.h"

#include <stdlib.h>

/* A type that is not here can still be skipped and compared. */
static const struct {
    const char *name;
    enum stored_type stored;
    enum spelling spelling;
} declarations[] = {
    {"tinyint", STORED_TINY, SPELL_INTEGER},
    {"smallint", STORED_SHORT, SPELL_INTEGER},
    {"mediumint", STORED_INT24, SPELL_INTEGER},
    {"int", STORED_LONG, SPELL_INTEGER},
    {"bigint", STORED_LONGLONG, SPELL_INTEGER},
    {"decimal", STORED_DECIMAL, SPELL_DECIMAL},
    {"bit", STORED_BIT, SPELL_BIT},
    {"char", STORED_STRING, SPELL_TEXT},
    {"varchar", STORED_VARCHAR, SPELL_TEXT},
    {"tinytext", STORED_BLOB, SPELL_TEXT},
    {"text", STORED_BLOB, SPELL_TEXT},
    {"mediumtext", STORED_BLOB, SPELL_TEXT},
    {"longtext", STORED_BLOB, SPELL_TEXT},
    {"binary", STORED_STRING, SPELL_PADDED_BYTES},
    {"varbinary", STORED_VARCHAR, SPELL_BYTES},
    {"tinyblob", STORED_BLOB, SPELL_BYTES},
    {"blob", STORED_BLOB, SPELL_BYTES},
    {"mediumblob", STORED_BLOB, SPELL_BYTES},
    {"longblob", STORED_BLOB, SPELL_BYTES},
    {"enum", STORED_ENUM, SPELL_ENUM},
    {"set", STORED_SET, SPELL_SET},
    {"year", STORED_YEAR, SPELL_YEAR},
    {"date", STORED_DATE, SPELL_TEMPORAL},
    {"time", STORED_TIME, SPELL_TEMPORAL},
    {"datetime", STORED_DATETIME, SPELL_TEMPORAL},
    {"timestamp", STORED_TIMESTAMP, SPELL_TEMPORAL},
    {"uuid", STORED_STRING, SPELL_UUID},
    {"inet4", STORED_STRING, SPELL_INET4},
    {"inet6", STORED_STRING, SPELL_INET6},
};

/* Unquotes the list in enum('a','it''s'), in place. */
static bool read_labels(struct column *column, const char *list, struct arena *arena)
{
    size_t size = strlen(list);
    char *to = arena_copy(arena, (struct text){list, size});
    column->labels.items = arena_allocate(arena, size / 3 + 1, sizeof(char *));
    if (!to || !column->labels.items)
        return false;
    for (const char *from = list; *from && from[1] == '\''; from += *from != '\0') {
        column->labels.items[column->labels.count++] = to;
        for (from += 2; *from && (*from != '\'' || from[1] == '\''); from++) {
            bool is_escape = *from == '\\' && from[1];
            from += is_escape || *from == '\'';
            /* A NUL becomes '?', as the server shows whatever else it cannot: see spell_label. */
            const char *escape = is_escape ? strchr("n\nr\r0?", *from) : NULL;
            *to++ = *(escape ? escape + 1 : from);
        }
        *to++ = '\0';
    }
    return true;
}

bool column_define(struct column *column, const struct column_definition *definition,
                   struct arena *arena)
{
    const char *type = definition->type, *collation = definition->collation;
    struct text name = {type, strcspn(type, "( ")};
    const char *brackets = type + name.size;
    *column = (struct column){
        .name = arena_copy(arena, text_of(definition->name)),
        .width = *brackets == '(' ? (unsigned)strtoul(brackets + 1, NULL, 10) : 0,
        .is_unsigned = strstr(type, " unsigned") != NULL,
        .is_generated = strstr(definition->extra, " GENERATED") != NULL,
    };
    for (size_t i = 0; i < COUNT_OF(declarations); i++) {
        if (text_is(name, declarations[i].name)) {
            column->declared = declarations[i].stored;
            column->spelling = declarations[i].spelling;
        }
    }
    if (column->spelling == SPELL_ENUM || column->spelling == SPELL_SET)
        return column->name && read_labels(column, brackets, arena);
    if (column->spelling == SPELL_TEXT && collation && strncmp(collation, "utf8", 4) != 0) {
        column->charset = arena_copy(arena, (struct text){collation, strcspn(collation, "_")});
        return column->name && column->charset;
    }
    return column->name;
}

/* CHAR, ENUM and SET share a code. The real one is in the metadata, less two bits of the size. */
static void map_string(struct column *column, struct cursor *metadata)
{
    uint8_t first = cursor_byte(metadata);
    unsigned size = cursor_byte(metadata) | (~first & 0x30u) << 4;
    column->stored = first | 0x30;
    if (column->stored == STORED_STRING)
        column->length_size = size > 255 ? 2 : 1;
    else
        column->fixed_size = size;
}

static bool map_temporal(struct column *column, struct cursor *metadata)
{
    /* MariaDB's own older format has fractions too, which a table map does not tell. */
    static const uint8_t old_time[] = {3, 4, 4, 5, 5, 5, 6}, old_datetime[] = {8, 6, 6, 7, 7, 7, 8};
    bool is_old = column->stored < STORED_TIMESTAMP;
    column->scale = is_old ? (uint8_t)column->width : cursor_byte(metadata);
    if (column->scale > 6)
        return false;
    if (column->stored == STORED_OLD_TIME) {
        column->fixed_size = old_time[column->scale];
    } else if (column->stored == STORED_OLD_DATETIME) {
        column->fixed_size = old_datetime[column->scale];
    } else {
        unsigned whole = column->stored == STORED_TIME       ? 3
                         : column->stored == STORED_DATETIME ? 5
                                                             : 4;
        column->fixed_size = whole + (column->scale + 1u) / 2;
    }
    return true;
}

static bool map_size(struct column *column, struct cursor *metadata)
{
    static const uint8_t plain_sizes[] = {
        [STORED_TINY] = 1, [STORED_YEAR] = 1, [STORED_SHORT] = 2,    [STORED_INT24] = 3,
        [STORED_DATE] = 3, [STORED_LONG] = 4, [STORED_LONGLONG] = 8,
    };
    switch (column->stored) {
    case STORED_FLOAT:
    case STORED_DOUBLE:
        column->fixed_size = cursor_byte(metadata);
        return true;
    case STORED_BIT:
        column->fixed_size = cursor_byte(metadata) > 0;
        column->fixed_size += cursor_byte(metadata);
        return true;
    case STORED_DECIMAL:
        column->precision = cursor_byte(metadata);
        column->scale = cursor_byte(metadata);
        column->fixed_size = decimal_size((uint8_t)(column->precision - column->scale)) +
                             decimal_size(column->scale);
        return column->precision > 0 && column->precision <= 65 &&
               column->scale <= column->precision;
    case STORED_OLD_TIME:
    case STORED_OLD_DATETIME:
    case STORED_OLD_TIMESTAMP:
    case STORED_TIME:
    case STORED_DATETIME:
    case STORED_TIMESTAMP:
        return map_temporal(column, metadata);
    case STORED_STRING:
        map_string(column, metadata);
        return true;
    case STORED_VARCHAR:
    case STORED_COMPRESSED_VARCHAR:
        column->length_size = cursor_little(metadata, 2) > 255 ? 2 : 1;
        return true;
    case STORED_BLOB:
    case STORED_COMPRESSED_BLOB:
    case STORED_JSON:
    case STORED_GEOMETRY:
    case STORED_VECTOR:
        column->length_size = cursor_byte(metadata);
        return column->length_size >= 1 && column->length_size <= 4;
    case STORED_TYPED_ARRAY: {
        /* The hidden column of a multi-valued index: JSON, described by its elements' type. */
        uint8_t element = cursor_byte(metadata);
        cursor_take(metadata, element == STORED_VARCHAR   ? 3
                              : element == STORED_DECIMAL ? 2
                                                          : element >= STORED_TIMESTAMP);
        column->length_size = 4;
        return true;
    }
    default:
        column->fixed_size =
            column->stored < COUNT_OF(plain_sizes) ? plain_sizes[column->stored] : 0;
        return column->fixed_size > 0;
    }
}

/* The code that `declarations` has for a type that can be stored in several ways. */
static enum stored_type usual_form(enum stored_type stored)
{
    switch (stored) {
    case STORED_OLD_TIME:
        return STORED_TIME;
    case STORED_OLD_DATETIME:
        return STORED_DATETIME;
    case STORED_OLD_TIMESTAMP:
        return STORED_TIMESTAMP;
    case STORED_COMPRESSED_BLOB:
        return STORED_BLOB;
    case STORED_COMPRESSED_VARCHAR:
        return STORED_VARCHAR;
    default:
        return stored;
    }
}

bool column_map(struct column *column, uint8_t type, struct cursor *metadata)
{
    column->stored = type;
    column->length_size = 0;
    column->fixed_size = 0;
    return map_size(column, metadata) && !metadata->failed &&
           (column->declared == STORED_ANY || column->declared == usual_form(column->stored));
}
