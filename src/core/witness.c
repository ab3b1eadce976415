#include "core/witness.h"

#include "core/node.h"

static void answered(struct core *core, struct shared_op *op)
{
    struct witness_op *witness = CONTAINER_OF(op, struct witness_op, op);
    struct witness_poll *poll = CONTAINER_OF(witness - witness->index, struct witness_poll, ops);
    if (op->status == SHARED_OK) {
        poll->intact |= witness->intact;
        poll->clears = MAX(poll->clears, witness->clears);
    } else {
        poll->failed = true;
    }
    if (--poll->open == 0)
        poll->done(core, poll);
}

static void send_all(struct core *core, struct witness_poll *poll, struct witness_op model,
                     witness_done *done)
{
    *poll = (struct witness_poll){.open = SHARED_WITNESSES, .done = done};
    for (; model.index < SHARED_WITNESSES; model.index++) {
        poll->ops[model.index] = model;
        core_send(core, &poll->ops[model.index].op, SHARED_WITNESS, answered);
    }
}

void witness_read(struct core *core, struct witness_poll *poll, witness_done *done)
{
    send_all(core, poll, (struct witness_op){0}, done);
}

void witness_write(struct core *core, struct witness_poll *poll, uint64_t clears,
                   witness_done *done)
{
    send_all(core, poll, (struct witness_op){.write = true, .clears = clears}, done);
}
