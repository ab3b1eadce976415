/* Key positions are not here: they come from Redis. docs/proxy.md lists what differs for users. */
#include "server/proxy/order.h"

#define STANDALONE                                                                               \
    "ERR This instance has cluster support disabled: Seawall looks like one server, so connect " \
    "with a standalone client"
#define ADMINISTRATION                                                                        \
    "ERR Seawall does not pass on commands that replicate or stop Redis; send them to Redis " \
    "itself"

#define OWN_COMMAND (RULE_KEYLESS | RULE_AFTER_EXEC)
#define STATE (RULE_OWN | RULE_NOT_IN_MULTI)
#define SUBSCRIPTION (STATE | RULE_SUBSCRIBER)
#define OK "+OK\r\n"
#define ONE ":1\r\n"

const struct rule rule_ordinary = {0};

// clang-format off
const struct rule rules[] = {
    /* Several keys, each of which may be a cache's or another shard's. */
    {"mget", .merge = MERGE_JOIN, .step = 1},
    {"exists", .merge = MERGE_SUM, .step = 1},
    {"touch", .merge = MERGE_SUM, .step = 1},
    {"del", .flags = RULE_INVALIDATES, .merge = MERGE_SUM, .step = 1},
    {"unlink", .flags = RULE_INVALIDATES, .merge = MERGE_SUM, .step = 1},
    {"mset", .merge = MERGE_FIRST, .step = 2, .as_del = OK},

    /* How programs fill a cache. */
    {"set", .as_del = OK},
    {"setex", .as_del = OK},
    {"psetex", .as_del = OK},
    {"setnx", .as_del = ONE},
    {"hmset", .as_del = OK},
    {"hset", .as_del = ONE},
    {"expire", .as_del = ONE},
    {"pexpire", .as_del = ONE},

    /* The whole database. */
    {"keys", listing_keys, RULE_EVERYWHERE, .merge = MERGE_JOIN},
    {"scan", listing_scan, .flags = RULE_EVERYWHERE},
    {"randomkey", listing_random, .flags = RULE_EVERYWHERE | RULE_AFTER_EXEC},
    {"dbsize", .flags = RULE_EVERYWHERE, .merge = MERGE_SUM},
    {"flushdb", meeting_flush, RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"flushall", meeting_flush, RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"swapdb", meeting_flush, .flags = RULE_NOT_IN_CLUSTER},
    {"script|load", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"script|flush", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"script|exists", .flags = RULE_EVERYWHERE, .merge = MERGE_EACH_ALL},
    {"script|kill", .flags = RULE_EVERYWHERE | RULE_OWN, .merge = MERGE_ANY},
    {"function|load", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"function|delete", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"function|flush", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"function|restore", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"function|kill", .flags = RULE_EVERYWHERE | RULE_OWN, .merge = MERGE_ANY},
    {"config|set", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"config|resetstat", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"config|rewrite", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"save", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"bgsave", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"bgrewriteaof", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"pubsub|channels", .flags = RULE_EVERYWHERE, .merge = MERGE_UNION},
    {"pubsub|shardchannels", .flags = RULE_EVERYWHERE, .merge = MERGE_UNION},
    {"pubsub|numpat", .flags = RULE_EVERYWHERE, .merge = MERGE_SUM},
    {"pubsub|numsub", .flags = RULE_EVERYWHERE, .merge = MERGE_EACH_SUM},
    {"pubsub|shardnumsub", .flags = RULE_EVERYWHERE, .merge = MERGE_EACH_SUM},

    /* A connection's state. */
    {"multi", exec_refuse_nested, .flags = RULE_KEYLESS | RULE_NOT_QUEUED},
    {"exec", exec_run, .flags = RULE_KEYLESS | RULE_NOT_QUEUED},
    {"discard", exec_discard, .flags = RULE_KEYLESS | RULE_NOT_QUEUED},
    {"watch", exec_watch, .flags = RULE_OWN | RULE_NOT_QUEUED},
    {"unwatch", exec_unwatch, .flags = OWN_COMMAND},
    {"select", state_select, .flags = RULE_KEYLESS},
    {"hello", state_change, .flags = OWN_COMMAND},
    {"reset", state_reset, .flags = RULE_KEYLESS | RULE_NOT_QUEUED | RULE_SUBSCRIBER},
    {"quit", order_keep, .flags = RULE_KEYLESS | RULE_NOT_QUEUED | RULE_SUBSCRIBER},
    {"subscribe", state_subscribe, SUBSCRIPTION, .detail = CHANNELS_NAMED},
    {"psubscribe", state_subscribe, SUBSCRIPTION, .detail = CHANNELS_MATCHED},
    {"ssubscribe", state_subscribe, SUBSCRIPTION, .detail = CHANNELS_SHARDED},
    {"unsubscribe", state_unsubscribe, SUBSCRIPTION, .detail = CHANNELS_NAMED},
    {"punsubscribe", state_unsubscribe, SUBSCRIPTION, .detail = CHANNELS_MATCHED},
    {"sunsubscribe", state_unsubscribe, SUBSCRIPTION, .detail = CHANNELS_SHARDED},
    {"monitor", state_set, STATE | RULE_EVERYWHERE, MERGE_FIRST, .detail = EFFECT_MONITOR},
    {"client|no-evict", state_set, STATE | RULE_EVERYWHERE, MERGE_FIRST, .detail = EFFECT_STICK},
    {"client|no-touch", state_set, STATE | RULE_EVERYWHERE, MERGE_FIRST, .detail = EFFECT_STICK},
    {"client|tracking", state_track, STATE | RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"client|unblock", state_unblock, .flags = RULE_NOT_IN_CLUSTER | RULE_AFTER_EXEC},
    {"client|caching", .flags = RULE_NOT_IN_CLUSTER},
    {"client|trackinginfo", .flags = 0},
    {"client|getredir", .flags = 0},
    {"client|pause", .flags = RULE_EVERYWHERE, .merge = MERGE_FIRST},
    {"client|unpause", .flags = RULE_EVERYWHERE | RULE_OWN, .merge = MERGE_FIRST},
    {"client", order_keep, .flags = OWN_COMMAND},
    {"wait", state_wait, .flags = RULE_OWN | RULE_NOT_IN_CLUSTER | RULE_AFTER_EXEC},
    {"waitaof", state_wait, .flags = RULE_OWN | RULE_NOT_IN_CLUSTER | RULE_AFTER_EXEC},
    {"debug", .flags = RULE_OWN},
    {"migrate", .flags = RULE_OWN | RULE_NOT_IN_CLUSTER},

    /* What tools ask on connecting, which must be answered while Redis is away. */
    {"info", face_info, .flags = OWN_COMMAND},
    {"command", face_describe, .flags = OWN_COMMAND},
    {"config|get", face_describe, .flags = OWN_COMMAND},

    {"cluster", .refusal = STANDALONE},
    {"asking", .refusal = STANDALONE},
    {"readonly", .refusal = STANDALONE},
    {"readwrite", .refusal = STANDALONE},
    {"sentinel", .refusal = STANDALONE},
    {"sync", .refusal = ADMINISTRATION},
    {"psync", .refusal = ADMINISTRATION},
    {"replconf", .refusal = ADMINISTRATION},
    {"replicaof", .refusal = ADMINISTRATION},
    {"slaveof", .refusal = ADMINISTRATION},
    {"failover", .refusal = ADMINISTRATION},
    {"shutdown", .refusal = ADMINISTRATION},
    {"script|debug", .refusal = "ERR Seawall does not carry the script debugger; connect to Redis itself"},
    {0},
};
// clang-format on
