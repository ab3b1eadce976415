#include "core/follow.h"

#include "core/invalidate.h"
#include "core/node.h"

void follow_lose_place(struct core *core, const char *why)
{
    struct follower *follower = &core->sync.follower;
    if (!follower->placed)
        return;
    follower->placed = follower->expecting = false;
    core->metrics.log_gaps++;
    log_write(&core->log, LOG_LEVEL_WARNING, "dropping the memory tier: %s", why);
}

/* The records that were missed may have named any key, and changed any generation. */
static void found_gap(struct core *core)
{
    follow_lose_place(core, "the change log has a gap");
    invalidate_all(core, CAUSE_GAP);
    CORE_EACH_CACHE(cache, core)
        cache->tag_round = sync_request(core);
}

static void confirm(struct core *core)
{
    struct follower *follower = &core->sync.follower;
    if (follower->expecting && follower->position.sequence >= follower->expected_sequence) {
        follower->expecting = false;
        core->metrics.log_confirmations++;
        atomic_store(&core->memory.confirmed_ms, follower->expected_ms);
        seats_confirm(core, follower->expected_round);
    }
}

void follow_expect(struct core *core, struct log_position last, int64_t asked_ms)
{
    struct follower *follower = &core->sync.follower;
    follower->resting = false;
    if (!follower->placed) {
        if (last.sequence > 1 || follower->position.epoch)
            follower->deaf_ms = core->now_ms;
        follower->placed = true;
        follower->was_behind = false;
        invalidate_all(core, follower->position.epoch ? CAUSE_GAP : CAUSE_NONE);
        follower->position = last;
    }
    /* One that lags keeps its earlier goal, or it might never reach any. */
    if (!follower->expecting) {
        follower->expecting = true;
        follower->expected_sequence = last.sequence;
        follower->expected_round = core->sync.good_round;
        follower->expected_ms = asked_ms;
    }
    confirm(core);
}

static void hear_clear(struct core *core, const struct log_record *record)
{
    if (record->position.sequence <= core->sync.last.sequence)
        return; /* a round has already brought its generation */
    CORE_EACH_CACHE(cache, core) {
        if (record->name.size == 0 || text_equal(record->name, text_of(cache->config->name))) {
            invalidate_cache(cache, record->window_ms, CAUSE_NONE);
            cache->tag_round = sync_request(core);
        }
    }
}

bool follow_is_next(struct log_position position, const struct log_record *record)
{
    return record->position.epoch == position.epoch &&
           record->position.sequence == position.sequence + 1 && record->kind != RECORD_UNKNOWN;
}

static bool hear(struct core *core, const struct log_record *record)
{
    struct log_position *position = &core->sync.follower.position;
    if (!follow_is_next(*position, record))
        return false;
    if (record->kind == RECORD_CLEAR)
        hear_clear(core, record);
    else if (record->kind == RECORD_KEY && record->sender != core->sync.sender)
        invalidate_key(core, record->name, record->window_ms, CAUSE_OTHER_NODE);
    else if (record->kind == RECORD_KEY)
        filter_add(core, record->name); /* a filter taken from another node may lack it */
    *position = record->position;
    core->metrics.log_records++;
    return true;
}

static void hear_all(struct core *core, const struct follow_op *follow)
{
    bool is_whole = follow->count > 0 || !core->sync.follower.was_behind;
    for (size_t i = 0; is_whole && i < follow->count; i++)
        is_whole = hear(core, &follow->records[i]);
    if (is_whole)
        confirm(core);
    else
        found_gap(core);
}

static void records_came(struct core *core, struct shared_op *op)
{
    struct follower *follower = &core->sync.follower;
    const struct follow_op *follow = &follower->op;
    follower->reading = false;
    if (op->status != SHARED_OK)
        follower->resting = true;
    else if (follower->placed && follow->after.epoch == follower->position.epoch &&
             follow->after.sequence == follower->position.sequence)
        hear_all(core, follow);
    blob_release(follow->storage);
}

void follow_run(struct core *core)
{
    struct follower *follower = &core->sync.follower;
    if (!follower->placed || follower->reading || follower->resting)
        return;
    follower->reading = true;
    follower->was_behind = follower->expecting;
    follower->op = (struct follow_op){.after = follower->position};
    core_send(core, &follower->op.op, SHARED_FOLLOW, records_came);
}
