/* A temporary folder that holds a generated SQLite shop, for `demo` and `drill`. */
#pragma once

#include "cli/cli.h"

#include <signal.h>

struct sandbox {
    const char *folder;
    const char *shop; /* shop.db in it, whose table `product` has the ids 1 to 100,000 */
    sigset_t signals; /* blocked, so that none leaves the folder behind; each asks to stop */
};

/* Makes the sandbox, calls `run` and removes it. Reports a failure. Only for the main thread. */
enum cli_status sandbox_run(const struct cli_call *call,
                            enum cli_status (*run)(const struct cli_call *call,
                                                   const struct sandbox *sandbox));

/* Whether one of the signals has come. Any thread. */
bool sandbox_is_interrupted(const struct sandbox *sandbox);
