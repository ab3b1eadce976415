/* Transactions' ids, which wrap around, and the text of a pg_snapshot. Pure functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

static inline bool xid_precedes(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

/* Every transaction before this one has ended. */
static inline uint32_t snapshot_oldest(const char *snapshot)
{
    return (uint32_t)strtoull(snapshot, NULL, 10);
}

/* The text is XMIN:XMAX:RUNNING,RUNNING,... */
static inline bool snapshot_sees(const char *snapshot, uint32_t xid)
{
    char *at;
    if (xid_precedes(xid, (uint32_t)strtoull(snapshot, &at, 10)))
        return true;
    bool sees = *at && xid_precedes(xid, (uint32_t)strtoull(at + 1, &at, 10));
    while (sees && *at && at[1])
        sees = xid != (uint32_t)strtoull(at + 1, &at, 10);
    return sees;
}
