/* The commands that a proxy cannot simply send on, and what it does about each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct order;

/* How the replies of a cluster's shards become one. The first error wins, except in MERGE_ANY. */
enum merge {
    MERGE_NONE,
    MERGE_FIRST,
    MERGE_ANY,
    MERGE_SUM,
    MERGE_JOIN,     /* arrays, end to end */
    MERGE_UNION,    /* the same, without repeats */
    MERGE_EACH_ALL, /* arrays of 0 and 1 */
    MERGE_EACH_SUM, /* arrays of names and counts */
};

enum rule_flag {
    RULE_EVERYWHERE = 1 << 0, /* it goes to every primary */
    RULE_OWN = 1 << 1,        /* on a connection of the client's own */
    RULE_NOT_IN_MULTI = 1 << 2,
    RULE_NOT_QUEUED = 1 << 3, /* it runs at once inside MULTI */
    RULE_AFTER_EXEC = 1 << 4, /* inside MULTI, it is no part of Redis's transaction */
    RULE_NOT_IN_CLUSTER = 1 << 5,
    RULE_KEYLESS = 1 << 6,     /* needs nothing learnt from Redis */
    RULE_SUBSCRIBER = 1 << 7,  /* a subscribed RESP2 client may send it */
    RULE_INVALIDATES = 1 << 8, /* what it does to a cache's key */
};

struct rule {
    const char *name; /* as in a signature */
    /* Instead of sending it on. Returns false to leave the command to Seawall's own table. */
    bool (*run)(const struct order *order);
    unsigned flags;
    enum merge merge;
    size_t step;         /* if each key can be dealt with alone: how many words it has */
    const char *as_del;  /* its reply when `on_write: invalidate` makes it a DEL */
    const char *refusal; /* the error that it always gets */
    int detail;          /* for `run` */
};

extern const struct rule rule_ordinary;
extern const struct rule rules[]; /* ends with a NULL name */
