/*
 * A client's side of the protocol, with no I/O: requests in, replies out and in order. For the
 * client's worker only.
 */
#pragma once

#include "base/blob.h"
#include "resp/request.h"
#include "server/replies.h"
#include "server/spool.h"

struct client;

struct transaction {
    bool open;
    bool aborted; /* a command was refused, so EXEC will be */
    size_t count;
    struct buffer requests;
};

enum session_end {
    SESSION_OPEN,
    SESSION_QUIT,    /* nothing more is run, but the replies so far are sent */
    SESSION_DROPPED, /* nothing more is run or sent */
};

struct session {
    bool authenticated, resp3;
    enum session_end end;
    int64_t database;
    struct blob *name, *library_name, *library_version;
    uint64_t identity; /* for the throttle; 0 until it is needed, and when the name changes */

    struct resp_progress progress;
    struct transaction transaction;
    struct spool replay; /* what EXEC has yet to run; it goes before any other input */
    struct replies replies;
    size_t read_bytes; /* what open reads hold or are expected to */
};

enum session_need {
    SESSION_NEEDS_INPUT,
    SESSION_NEEDS_ANSWERS,
    SESSION_NEEDS_WRITE, /* the worker's output is full; there may be more once it is sent */
};

void session_init(struct client *client);
void session_free(struct session *session);

/* Puts everything that commands can set back as it was at the start. */
void session_reset(struct client *client);

/* Runs requests from the front of `input`, which it moves on. Replies go to the worker's output. */
enum session_need session_run(struct client *client, struct text *input);
