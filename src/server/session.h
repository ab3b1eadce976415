/*
 * A client's side of the protocol, with no I/O: requests in, replies out and in order. For the
 * client's worker only.
 */
#pragma once

#include "base/blob.h"
#include "resp/request.h"
#include "server/aside/aside.h"
#include "server/proxy/proxy.h"
#include "server/replies.h"
#include "server/spool.h"

struct client;

/* The part of a transaction that goes to Redis. */
struct block {
    struct buffer requests, marks;
    size_t count;
    int slot;
    bool mixed, own, patient, selects;
    const char *refusal; /* if Redis has not shown that it takes transactions at all */
};

struct transaction {
    bool open;
    bool aborted; /* a command was refused, so EXEC will be */
    size_t count;
    struct buffer requests;
    struct block block;
};

/* CLIENT REPLY */
enum silence {
    SILENCE_NONE,
    SILENCE_ALL,
    SILENCE_NEXT,
    SILENCE_SPENT, /* it still holds for what that command, if it was EXEC, replays */
};

enum session_end {
    SESSION_OPEN,
    SESSION_QUIT,    /* nothing more is run, but the replies so far are sent */
    SESSION_DROPPED, /* nothing more is run or sent */
};

struct session {
    bool wants_head; /* over HTTP: the last request was a HEAD */
    bool authenticated;
    _Atomic bool resp3; /* this, the database and the names are also read through the roster */
    enum session_end end;
    enum silence silence;
    bool postponed; /* the next request could not run yet, and is tried again at the next turn */
    bool resumed;   /* this is such a try */
    _Atomic int64_t database;
    struct blob *name, *library_name, *library_version;
    uint64_t identity; /* for the throttle; 0 until it is needed, and when the name changes */

    struct resp_progress progress;
    struct transaction transaction;
    struct spool replay; /* what EXEC has yet to run; it goes before any other input */
    struct replies replies;
    size_t read_bytes;  /* what open reads hold or are expected to */
    size_t value_bytes; /* the values that they have, in replies not yet whole too */
    struct traffic traffic;
    struct aside_session aside;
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

/* Moves finished replies on. Returns where the next reply goes, or NULL if there is no room. */
struct buffer *session_make_room(struct client *client);

enum session_need session_need_without_room(const struct client *client);

/* Counts a request against `client_rate`, and returns whether it is one too many. */
bool session_is_throttled(struct client *client);

/* Runs requests from the front of `input`, which it moves on. Call it within sending.h's pair. */
enum session_need session_run(struct client *client, struct text *input);
