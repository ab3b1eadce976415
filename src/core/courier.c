#include "core/courier.h"

#include "core/node.h"

#include <stdlib.h>

/* Notices of keys that travel together. */
struct parcel {
    struct invalidate_op op;
    struct list notices;
    struct shared_key keys[];
};

/* A clear on its way to the witnesses. */
struct testimony {
    struct witness_poll poll;
    struct notice *notice;
};

static void move(struct notice *notice, struct list *list)
{
    list_remove(&notice->link);
    list_append(list, &notice->link);
}

/* ---- Keys ---- */

static void parcel_answered(struct core *core, struct shared_op *op)
{
    struct parcel *parcel = CONTAINER_OF(op, struct parcel, op.op);
    LIST_EACH(notice, &parcel->notices, struct notice, link) {
        if (op->status != SHARED_OK)
            outbox_failed(core, notice);
        else if (parcel->op.append)
            outbox_delivered(core, notice);
        else
            outbox_voided(core, notice);
    }
    free(parcel);
}

/* The parcel is sent already, but can be filled until core_run returns. */
static struct parcel *send_parcel(struct core *core, bool erase, bool append)
{
    size_t room = append ? MIN(core->outbox.open, SHARED_MAX_KEYS) : 1;
    struct parcel *parcel = malloc(sizeof *parcel + room * sizeof *parcel->keys);
    if (!parcel)
        return NULL;
    parcel->op = (struct invalidate_op){
        .erase = erase,
        .append = append,
        .sender = core->sync.sender,
        .token = random_next(&core->random),
        .keys = parcel->keys,
    };
    list_init(&parcel->notices);
    core_send(core, &parcel->op.op, SHARED_INVALIDATE, parcel_answered);
    return parcel;
}

/* `open` is the parcel that is being filled for the log, or NULL. */
static void send_key(struct core *core, struct notice *notice, struct parcel **open)
{
    bool one_server = core->sync.good_round > 0 && !core->sync.clustered;
    struct parcel *parcel = *open;
    if (!one_server && !notice->voided)
        parcel = send_parcel(core, true, false);
    else if (!parcel || parcel->op.count == SHARED_MAX_KEYS)
        parcel = *open = send_parcel(core, one_server, true);
    if (!parcel) {
        outbox_failed(core, notice);
        return;
    }
    if (parcel->op.erase)
        notice->topology_changes = core->sync.topology_changes;
    parcel->keys[parcel->op.count++] = (struct shared_key){notice->name, notice->window_ms};
    move(notice, &parcel->notices);
}

/* ---- Clears ---- */

static void witnesses_answered(struct core *core, struct witness_poll *poll)
{
    struct testimony *testimony = CONTAINER_OF(poll, struct testimony, poll);
    if (poll->failed)
        outbox_failed(core, testimony->notice);
    else
        outbox_delivered(core, testimony->notice);
    free(testimony);
}

static void send_to_witnesses(struct core *core, struct notice *notice)
{
    struct testimony *testimony = malloc(sizeof *testimony);
    if (!testimony) {
        outbox_failed(core, notice);
        return;
    }
    list_remove(&notice->link);
    testimony->notice = notice;
    witness_write(core, &testimony->poll, notice->clears, witnesses_answered);
}

bool courier_take_clear(struct core *core, struct state_op *state)
{
    struct outbox *outbox = &core->outbox;
    struct notice *first = LIST_FRONT(&outbox->clears, struct notice, link);
    if (!first)
        return false;
    state->cache = first->name;
    LIST_EACH(notice, &outbox->clears, struct notice, link) {
        if (!text_equal(notice->name, first->name))
            continue;
        state->window_ms = MAX(state->window_ms, notice->window_ms);
        move(notice, &outbox->clearing);
    }
    return true;
}

void courier_round_ended(struct core *core, const struct state_op *state)
{
    LIST_EACH(notice, &core->outbox.clearing, struct notice, link) {
        notice->clears = state->clears;
        notice->topology_changes = core->sync.topology_changes;
        if (state->op.status != SHARED_OK)
            outbox_failed(core, notice);
        else if (state->clustered)
            outbox_voided(core, notice);
        else
            outbox_delivered(core, notice);
    }
}

void courier_run(struct core *core)
{
    struct parcel *open = NULL;
    LIST_EACH(notice, &core->outbox.ready, struct notice, link) {
        if (!notice->is_clear)
            send_key(core, notice, &open);
        else if (notice->voided)
            send_to_witnesses(core, notice);
        else
            move(notice, &core->outbox.clears);
    }
}
