/*
 * Redis's commands that Seawall does not answer. One that would write or list a cache's keys is
 * told what to do instead.
 */
#include "server/commands/commands.h"

#include "server/shared.h"
#include "server/worker.h"

enum {
    TO_THE_END = 0,
    COUNTED = -1 /* the word before the first key says how many there are */
};

/* Redis's writes, by the words that are their keys. */
static const struct writes {
    size_t first;
    int count;
    size_t step;
    const char *names;
} writes[] = {
    {1, 1, 1,
     "SET SETEX PSETEX SETNX GETSET GETDEL GETEX APPEND SETRANGE SETBIT BITFIELD INCR INCRBY "
     "INCRBYFLOAT DECR DECRBY EXPIRE PEXPIRE EXPIREAT PEXPIREAT PERSIST MOVE RESTORE HSET HSETNX "
     "HSETEX HMSET HDEL HGETDEL HGETEX HINCRBY HINCRBYFLOAT HEXPIRE HPEXPIRE HEXPIREAT HPEXPIREAT "
     "HPERSIST LPUSH LPUSHX RPUSH RPUSHX LPOP RPOP LINSERT LSET LREM LTRIM SADD SREM SPOP "
     "SDIFFSTORE SINTERSTORE SUNIONSTORE ZADD ZINCRBY ZREM ZPOPMIN ZPOPMAX ZREMRANGEBYLEX "
     "ZREMRANGEBYRANK ZREMRANGEBYSCORE ZRANGESTORE ZDIFFSTORE ZINTERSTORE ZUNIONSTORE XADD XDEL "
     "XTRIM PFADD PFMERGE GEOADD GEOSEARCHSTORE JSON.SET JSON.MERGE JSON.DEL"},
    {1, 2, 1, "RENAME RENAMENX COPY SMOVE LMOVE BLMOVE RPOPLPUSH BRPOPLPUSH"},
    {1, TO_THE_END, 2, "MSET MSETNX"},
    {2, 1, 1, "BITOP"},
    {3, COUNTED, 1, "EVAL EVALSHA EVAL_RO EVALSHA_RO FCALL FCALL_RO"},
};

static bool is_among(struct text word, const char *names)
{
    for (size_t size; (size = strcspn(names, " ")) > 0; names += size + (names[size] == ' '))
        if (size == word.size && strncasecmp(names, word.data, size) == 0)
            return true;
    return false;
}

static size_t end_of_keys(const struct call *call, const struct writes *kind)
{
    int64_t count = kind->count;
    if (count == TO_THE_END || call->count <= kind->first)
        return call->count;
    if (count == COUNTED && (!text_to_integer(call->words[kind->first - 1], &count) || count < 0))
        return 0;
    return MIN(kind->first + (size_t)count, call->count);
}

static bool refuse_write(const struct call *call)
{
    for (const struct writes *kind = writes; kind < writes + COUNT_OF(writes); kind++) {
        size_t end = is_among(call->words[0], kind->names) ? end_of_keys(call, kind) : 0;
        for (size_t i = kind->first; i < end; i += kind->step) {
            struct key_params params;
            const struct cache_config *cache =
                key_route(call->worker->view->router, call->words[i], &params);
            if (!cache)
                continue;
            call_fail(call,
                      "READTHROUGH '%s' is a key of cache %s, which Seawall fills itself: write "
                      "the database, then DEL the key",
                      TEXT_SHOW(call->words[i]), cache->name);
            return true;
        }
    }
    return false;
}

/* The glob of a KEYS or a SCAN, or NULL. */
static const struct text *glob_of(const struct call *call)
{
    if (text_is(call->words[0], "KEYS") && call->count == 2)
        return &call->words[1];
    if (text_is(call->words[0], "SCAN"))
        for (size_t i = 2; i + 1 < call->count; i += 2)
            if (text_is(call->words[i], "MATCH"))
                return &call->words[i + 1];
    return NULL;
}

/* Whether the glob begins with the cache's prefix, or is that cut short of its last separator. */
static bool aims_at(struct text glob, const struct cache_config *cache)
{
    struct text prefix = cache->literals[0];
    size_t same = 0;
    while (same < MIN(prefix.size, glob.size) && prefix.data[same] == glob.data[same])
        same++;
    return same > 0 && (same == prefix.size ||
                        (same + 1 == prefix.size && same < glob.size && glob.data[same] == '*'));
}

static bool refuse_listing(const struct call *call)
{
    const struct config *config = call->worker->view->config;
    const struct text *glob = glob_of(call);
    for (size_t i = 0; glob && i < config->cache_count; i++) {
        const struct cache_config *cache = &config->caches[i];
        if (!aims_at(*glob, cache))
            continue;
        call_fail(call,
                  "READTHROUGH the keys of cache %s cannot be listed; to invalidate them all, "
                  "send SW.CLEAR %s",
                  cache->name, cache->name);
        return true;
    }
    return false;
}

void command_foreign(const struct call *call)
{
    if (!refuse_write(call) && !refuse_listing(call))
        call_fail(call,
                  "ERR unknown command '%s': Seawall reads and invalidates the keys of its "
                  "caches; COMMAND DOCS lists what it answers",
                  TEXT_SHOW(call->words[0]));
}
