/* The frame of a binlog event. */
#pragma once

#include "feed/cursor.h"

enum {
    EVENT_HEADER_SIZE = 19,
    EVENT_CHECKSUM_SIZE = 4,
    EVENT_IGNORABLE = 0x80, /* a flag: whoever does not know the type may skip it */
};

enum event_type {
    EVENT_QUERY = 2,
    EVENT_STOP = 3,
    EVENT_ROTATE = 4,
    EVENT_INTVAR = 5,
    EVENT_APPEND_BLOCK = 9,
    EVENT_DELETE_FILE = 11,
    EVENT_RAND = 13,
    EVENT_USER_VAR = 14,
    EVENT_FORMAT = 15,
    EVENT_XID = 16,
    EVENT_BEGIN_LOAD = 17,
    EVENT_EXECUTE_LOAD = 18,
    EVENT_TABLE_MAP = 19,
    EVENT_WRITE_ROWS_V1 = 23, /* each kind of write is followed by its update and its delete */
    EVENT_INCIDENT = 26,
    EVENT_HEARTBEAT = 27,
    EVENT_ROWS_QUERY = 29,
    EVENT_WRITE_ROWS = 30,
    EVENT_GTID = 33,
    EVENT_ANONYMOUS_GTID = 34,
    EVENT_PREVIOUS_GTIDS = 35,
    EVENT_TRANSACTION_CONTEXT = 36,
    EVENT_VIEW_CHANGE = 37,
    EVENT_XA_PREPARE = 38,
    EVENT_PARTIAL_UPDATE_ROWS = 39,
    EVENT_PAYLOAD = 40,
    EVENT_TAGGED_GTID = 42,
    /* MariaDB's own. */
    EVENT_ANNOTATE_ROWS = 160,
    EVENT_CHECKPOINT = 161,
    EVENT_DOMAIN_GTID = 162,
    EVENT_GTID_LIST = 163,
    EVENT_START_ENCRYPTION = 164,
    EVENT_COMPRESSED_QUERY = 165,
    EVENT_COMPRESSED_WRITE_ROWS_V1 = 166,
    EVENT_COMPRESSED_WRITE_ROWS = 169,
};

struct event {
    uint32_t timestamp, server, size;
    uint32_t end; /* the low half of the offset after it, or 0 */
    uint16_t flags;
    uint8_t type;
    struct cursor body;
    bool is_cut; /* the body is only the start of one that is too large to keep */
};

static inline struct event event_of(struct text bytes)
{
    struct event event = {.body = cursor_of(bytes)};
    event.timestamp = (uint32_t)cursor_little(&event.body, 4);
    event.type = cursor_byte(&event.body);
    event.server = (uint32_t)cursor_little(&event.body, 4);
    event.size = (uint32_t)cursor_little(&event.body, 4);
    event.end = (uint32_t)cursor_little(&event.body, 4);
    event.flags = (uint16_t)cursor_little(&event.body, 2);
    return event;
}
