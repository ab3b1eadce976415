/*
 * Sets of global transaction ids. MySQL's have ranges of numbers for each source and tag. MariaDB's
 * have the last transaction of each domain, which stands for all before it.
 */
#pragma once

#include "base/buffer.h"
#include "feed/cursor.h"

/* Unused bytes are zeros. */
struct gtid_source {
    uint8_t uuid[16];
    char tag[36];
    uint32_t domain;
};

struct gtid_range {
    struct gtid_source source;
    uint32_t server; /* MariaDB's */
    uint64_t first, last;
};

/* All zeros but for `is_mariadb` is empty. */
struct gtid_set {
    bool is_mariadb;
    struct buffer ranges; /* in order, and not touching */
};

/* Running out of memory sets `ranges.failed`. */
void gtid_add(struct gtid_set *set, const struct gtid_range *range);

/* Adds a set as the server prints it, or @@gtid_owned. False if it is neither. */
bool gtid_parse(struct gtid_set *set, const char *text);
void gtid_print(const struct gtid_set *set, struct buffer *out);

/* As COM_BINLOG_DUMP_GTID wants it. */
void gtid_encode(const struct gtid_set *set, struct buffer *out);

bool gtid_contains(const struct gtid_set *set, const struct gtid_set *part);

/* Reads the body of MySQL's GTID event, plain or tagged. */
void gtid_read(struct cursor *body, bool is_tagged, struct gtid_range *gtid);

/* Appends an unsigned integer, the low byte first. */
static inline void append_little(struct buffer *out, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buffer_append_byte(out, (char)(number >> 8 * i));
}
