/* What the contract suite needs of something that carries out the operations of core/shared.h. */
#pragma once

#include "core/shared.h"

struct executor;

/* One that holds nothing. */
struct executor *executor_open(void);
void executor_close(struct executor *executor);

/* Returns once the operation has been answered. */
void executor_run(struct executor *executor, struct shared_op *op);

/* Lets at least this much time pass on the servers. */
void executor_pass(struct executor *executor, int64_t duration_ms);

/* These act on every server. A change of identity loses no data. */
void executor_flush(struct executor *executor);
void executor_change_identity(struct executor *executor);

bool executor_is_clustered(const struct executor *executor);
