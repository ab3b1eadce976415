/*
 * The daemon's log: one structured line a message, at a bounded rate. Any thread, under any lock.
 * It never waits for its reader: a line that would block is dropped. Dropped lines are counted, and
 * the next line says how many there were.
 */
#pragma once

#include "base/log.h"
#include "config/config.h"
#include "core/rate.h"

#include <pthread.h>

struct logger {
    int fd;
    enum log_format format;
    _Atomic uint64_t dropped;

    pthread_mutex_t lock; /* guards what follows, and writing */
    uint64_t reported;    /* of the dropped lines */
    struct rate all, by_wording[256];
};

void logger_init(struct logger *logger, int fd, enum log_format format);
struct log logger_log(struct logger *logger);
