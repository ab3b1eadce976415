/* Stages one incident on one side, with servers that live for this run alone. */
#pragma once

#include "cli/drill/scenario.h"
#include "cli/sandbox.h"

/* Only for the main thread. It ends early, and fails, if the sandbox is interrupted. */
bool stage_run(const struct sandbox *sandbox, const struct scenario *scenario, enum side side,
               struct outcome *outcome, struct error *error);
