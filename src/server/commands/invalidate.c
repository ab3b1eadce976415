/* The commands that say that the database has changed. */
#include "server/commands/commands.h"

#include "server/lookup.h"

static void invalidate(const struct call *call)
{
    lookup_count(call, REQUEST_INVALIDATE);
}

static void write_ok(const struct call *call, const struct answer *answer)
{
    (void)answer;
    resp_write_status(call->out, "OK");
}

static void clear(const struct call *call)
{
    lookup_request(call, REQUEST_CLEAR, write_ok);
}

const struct command invalidation_commands[] = {
    {"DEL", invalidate, -2, COMMAND_INVALIDATES, KEYS_ALL, "key [key ...]",
     .summary =
         "Invalidates the keys; each counts as 1. Send it after the commit, inserts included."},
    {"UNLINK", invalidate, -2, COMMAND_INVALIDATES, KEYS_ALL, "key [key ...]",
     .summary = "The same as `DEL`."},
    {"SW.CLEAR", clear, 2, COMMAND_INVALIDATES, KEYS_NONE, "cache",
     .summary = "Invalidates every key of the cache with that name, in constant time."},
    {"FLUSHDB", proxy_clear_caches, -1, COMMAND_INVALIDATES, KEYS_NONE, "[ASYNC|SYNC]",
     .summary = "Goes to Redis, if there is one, and then clears every cache."},
    {"FLUSHALL", proxy_clear_caches, -1, COMMAND_INVALIDATES, KEYS_NONE, "[ASYNC|SYNC]",
     .summary = "The same as `FLUSHDB`."},
    {0},
};
