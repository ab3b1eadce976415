/* The Redis protocol face of a node: listeners, worker threads and commands. */
#pragma once

#include "engine/engine.h"
#include "insight/logger.h"

struct server;

/* The engine, its configuration and the logger outlive the server. */
struct server_options {
    struct engine *engine;
    struct config *config;
    struct logger *logger;
    const char *file; /* that a reload reads, or NULL */
};

/* When this returns, every `listen` address accepts clients. Threads inherit the signal mask. */
struct server *server_start(const struct server_options *options, struct error *error);

/* Applies the file again, all or nothing, and logs how that went. */
void server_reload(struct server *server);

/* Stops listening, answers the requests that have arrived, closes connections and frees it all. */
void server_stop(struct server *server);

/* The figures of connections and commands, over the given values. With NULL, it only lists the
 * metrics. */
struct metric_set server_metric_set(const uint64_t *values);

struct command_help {
    const char *name;      /* "GET", "CLIENT SETNAME" */
    const char *arguments; /* "key [key ...]"; empty for none */
    const char *group;     /* commands of one group are adjacent */
    const char *summary;   /* whole sentences; may hold `code` */
};

typedef void command_visitor(void *context, const struct command_help *command);

/* Visits every command that a node answers itself, in the order of the manual. */
void server_visit_commands(command_visitor *visit, void *context);
