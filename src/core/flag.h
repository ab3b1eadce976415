/*
 * Decides when the durable flag is set: from before an undelivered invalidation is answered until
 * none is left. A node that starts with it set has lost its list of them.
 */
#pragma once

#include "core/core.h"

struct flag {
    struct list requests; /* that wait for it to be set */
    bool is_set;
    bool failed; /* it could not be set, and is tried again only for a request */
    enum flag_write writing;
};

void flag_answer_when_set(struct core *core, struct request *request);
enum flag_write flag_run(struct core *core);
void flag_written(struct core *core, const struct error *failure);
