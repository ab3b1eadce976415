/* What one client may cost. docs/limits.md states these. */
#pragma once

enum {
    HIT_TIMING_PAUSE_MS = 4, /* between the pipelines that a worker times */
    MAX_CLIENTS = 100000,
    MAX_REQUEST_SIZE = 512 << 20,
    MAX_ANONYMOUS_REQUEST_SIZE = 16 << 10, /* before AUTH */
    MAX_REPLY_SIZE = 256 << 20,
    MAX_TRANSACTION_SIZE = 128 << 20,
    MAX_BACKLOG_SIZE = 128 << 20, /* requests of a client that is not reading its replies */
    MAX_NAME_SIZE = 1024,
    DATABASE_COUNT = 16,

    /* A client's requests wait while its open reads and queued replies come to this much. */
    WINDOW_SIZE = 16 << 20,
    /* An open read counts for what its cache's values have lately weighed, within the window. */
    FIRST_VALUE_GUESS = WINDOW_SIZE / 128,
    MAX_OPEN_READS = 2048,

    MAX_OPEN_COMMANDS = 256, /* at Redis */
    FIRST_REPLY_GUESS = WINDOW_SIZE / 32,
    SHARED_REQUEST_SIZE = 1 << 20, /* Redis may be set to close a connection for a larger one */

    READ_SIZE = 64 << 10,
    WRITE_SIZE = 512 << 10, /* replies are sent when they reach this, or the input ends */
};
