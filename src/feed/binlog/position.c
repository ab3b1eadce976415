#include "feed/binlog/position.h"

#include "feed/reader.h"

#include <stdlib.h>

#define FORMAT TEXT("\1binlog")

enum gtid_flavour {
    GTIDS_NONE,
    GTIDS_MYSQL,
    GTIDS_MARIADB
};

struct place place_of(const char *file, uint64_t offset)
{
    const char *dot = strrchr(file, '.');
    return (struct place){dot ? strtoull(dot + 1, NULL, 10) : 0, offset};
}

bool position_move(struct position *position, struct text file, uint64_t offset)
{
    if (file.size == 0 || file.size >= sizeof position->file || memchr(file.data, 0, file.size))
        return false;
    memcpy(position->file, file.data, file.size);
    position->file[file.size] = '\0';
    position->place = place_of(position->file, offset);
    return true;
}

void position_print(const struct position *position, struct buffer *out)
{
    buffer_clear(out);
    buffer_append(out, FORMAT);
    const uint64_t numbers[] = {position->server, position->born, position->layout,
                                position->place.offset, strlen(position->file)};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        append_little(out, numbers[i], 8);
    buffer_append(out, text_of(position->file));
    size_t plain_size = out->size;
    if (position->has_gtids && !position->gtids.ranges.failed) {
        buffer_append_byte(out, position->gtids.is_mariadb ? GTIDS_MARIADB : GTIDS_MYSQL);
        gtid_print(&position->gtids, out);
    }
    if (out->size > READER_MAX_POSITION)
        out->size = plain_size;
}

bool position_parse(struct position *position, struct text text)
{
    struct cursor stored = cursor_of(text);
    if (!cursor_accept(&stored, FORMAT))
        return false;
    position->server = cursor_little(&stored, 8);
    position->born = cursor_little(&stored, 8);
    position->layout = cursor_little(&stored, 8);
    uint64_t offset = cursor_little(&stored, 8);
    if (!position_move(position, cursor_take(&stored, cursor_little(&stored, 8)), offset))
        return false;
    uint8_t flavour = cursor_byte(&stored);
    position->has_gtids = flavour != GTIDS_NONE;
    position->gtids.is_mariadb = flavour == GTIDS_MARIADB;
    char *gtids = strndup(stored.at, stored.left);
    bool ok = gtids && gtid_parse(&position->gtids, gtids);
    free(gtids);
    return ok;
}

void position_free(struct position *position)
{
    buffer_free(&position->gtids.ranges);
    *position = (struct position){0};
}
