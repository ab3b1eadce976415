/* Running a node in the foreground, for `serve` and `demo`. Only for the main thread. */
#pragma once

#include "cli/cli.h"

#include <signal.h>

/* Blocks SIGHUP, SIGINT and SIGTERM, so that from here on they act only through serve_run. */
sigset_t serve_hold_signals(void);

/* Runs until one of `signals`; but with a `file`, SIGHUP reloads it. Frees `config`. `on_ready` may
 * be NULL. */
enum cli_status serve_run(struct config *config, const char *file, const sigset_t *signals,
                          void (*on_ready)(const struct config *config));
