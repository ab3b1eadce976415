/* One thing that a runner asks of Redis. Each is safe to send twice. */
#pragma once

#include "base/error.h"
#include "redis/pipeline.h"

enum task_kind {
    TASK_FETCH, /* the value and its life */
    TASK_CLAIM, /* sets the key to `token` for `life_ms`, unless it exists; gives what it held */
    TASK_DELETE,
};

struct task_result {
    const char *failure; /* Redis could not be asked; else NULL */
    struct text error;   /* or it refused: the line of its error */
    struct text value;   /* NULL data for nil */
    int64_t life_ms;     /* TIME_NEVER for none; 0 if the value must not be kept */
};

enum {
    TASK_HOME_DATABASE = -1 /* the one in the URL, where Seawall keeps its own keys */
};

/* Its sender owns it and what it points at. */
struct task {
    enum task_kind kind;
    int64_t database;
    struct text key, token;
    int64_t life_ms;
    int64_t deadline_ms;
    void (*done)(struct task *task, const struct task_result *result);

    /* The runner's. */
    struct runner *runner;
    struct exchange exchange;
    struct list link;
    struct peer *peer;
    struct endpoint *visit; /* where an ASK has sent it */
    bool selects, is_rehearsed;
    int64_t begun_ms;
};
