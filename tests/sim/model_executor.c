/* Puts the model through the contract suite that the real scripts pass. */
#include "contract/executor.h"
#include "sim/model.h"

struct executor {
    struct model model;
};

struct executor *executor_open(void)
{
    struct executor *executor = NEW(struct executor);
    executor->model = (struct model){.identity = 1, .now_ms = 1000000, .max_records = 100000};
    return executor;
}

void executor_close(struct executor *executor)
{
    model_flush(&executor->model);
    free(executor);
}

void executor_run(struct executor *executor, struct shared_op *op)
{
    executor->model.now_ms++;
    model_apply(&executor->model, op);
    if (op->kind == SHARED_GET)
        OP_AS(entry_op, op)->topology = executor->model.identity;
    if (op->kind == SHARED_SYNC || op->kind == SHARED_CLEAR) {
        OP_AS(state_op, op)->clustered = false;
        OP_AS(state_op, op)->topology = executor->model.identity;
    }
}

void executor_pass(struct executor *executor, int64_t duration_ms)
{
    executor->model.now_ms += duration_ms;
}

void executor_flush(struct executor *executor)
{
    model_flush(&executor->model);
}

void executor_change_identity(struct executor *executor)
{
    executor->model.identity++;
}

bool executor_is_clustered(const struct executor *executor)
{
    (void)executor;
    return false;
}
