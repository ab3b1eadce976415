/* Carries the outbox's notices to Redis, as few operations as their order of steps allows. */
#pragma once

#include "core/shared.h"

void courier_run(struct core *core);

/* A clear's first step is a round (sync.h). This gives a round its clear, if one waits. */
bool courier_take_clear(struct core *core, struct state_op *state);
void courier_round_ended(struct core *core, const struct state_op *state);
