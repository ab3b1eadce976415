#include "sim/model.h"

static void invalidate(struct model *model, const struct invalidate_op *op)
{
    for (size_t i = 0; op->erase && i < op->count; i++)
        model_entry_erase(model, op->keys[i]);
    if (op->append)
        model_log_append_keys(model, op);
}

static void ask_witness(struct model *model, struct witness_op *op)
{
    struct model_witness *witness = &model->witnesses[op->index];
    if (op->write) {
        *witness = (struct model_witness){MAX(witness->clears, op->clears), model->identity};
    } else {
        op->clears = witness->clears;
        op->intact = witness->identity == model->identity;
    }
}

static void call_roll(struct model *model, struct roll_op *op)
{
    struct model_member *own = NULL;
    op->nodes = 1;
    VECTOR_EACH(other, &model->roll, struct model_member) {
        if (other->member == op->member)
            own = other;
        else
            op->nodes += other->until_ms > model->now_ms;
    }
    own = own ? own : VECTOR_ADD(&model->roll, struct model_member);
    *own = (struct model_member){op->member, model->now_ms + op->life_ms};
}

void model_apply(struct model *model, struct shared_op *op)
{
    op->status = SHARED_OK;
    switch (op->kind) {
    case SHARED_GET:
    case SHARED_LEASE:
    case SHARED_RENEW:
    case SHARED_FILL:
        op->status = model_entry_apply(model, OP_AS(entry_op, op));
        break;
    case SHARED_INVALIDATE:
        invalidate(model, OP_AS(invalidate_op, op));
        break;
    case SHARED_SYNC:
        op->status = model_log_sync(model, OP_AS(state_op, op));
        break;
    case SHARED_CLEAR:
        model_log_clear(model, OP_AS(state_op, op));
        break;
    case SHARED_FOLLOW:
        model_log_follow(model, OP_AS(follow_op, op));
        break;
    case SHARED_WITNESS:
        ask_witness(model, OP_AS(witness_op, op));
        break;
    case SHARED_ROLL:
        call_roll(model, OP_AS(roll_op, op));
        break;
    case SHARED_FEED:
        op->status = model_log_feed(model, OP_AS(feed_op, op));
        break;
    case SHARED_DISCLAIM:
        model_log_disclaim(model);
        break;
    }
}

void model_copy(struct model *to, const struct model *from)
{
    model_entries_flush(to);
    VECTOR_EACH(entry, &from->entries, const struct model_entry)
        model_entry_copy(to, entry);
    model_log_copy(to, from);
    buffer_free(&to->roll);
    buffer_append(&to->roll, buffer_text(&from->roll));
    memcpy(to->witnesses, from->witnesses, sizeof to->witnesses);
}

void model_flush(struct model *model)
{
    model_copy(model, &(struct model){0});
}
