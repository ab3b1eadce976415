/*
 * Keeps the history that answers are judged by. It looks inside a core only to learn what the
 * promises themselves speak of: which invalidation a record stands for, and what a node has heard.
 */
#include "core/node.h"
#include "sim/check.h"
#include "sim/client.h"
#include "sim/database.h"
#include "sim/network.h"

enum {
    WINDOW_SLACK_MS = 5,
};

static struct invalidation *add(struct sim *sim, struct row *row)
{
    struct invalidation *added =
        must(calloc(1, sizeof *added + (size_t)sim->scenario.nodes * sizeof *added->heard_steps));
    added->older = sim->invalidations;
    added->row = row;
    added->sent_ms = sim->now_ms;
    added->step = sim_stamp(sim);
    list_init(&added->link);
    return sim->invalidations = added;
}

static void disturb_cache(struct sim *sim, struct text name)
{
    for (struct row *row = sim->rows; row < sim->rows + sim->row_capacity; row++) {
        if (name.size == 0 || text_equal(name, text_of(row->cache->name)))
            check_disturb(sim, row, sim->scenario.double_delete_ms);
    }
}

static bool is_misled(const struct node *node)
{
    return node->misled_until_step == UINT64_MAX;
}

/* ---- At the sender ---- */

struct invalidation *check_invalidation(struct sim *sim, struct node *node, struct row *row,
                                        bool is_clear)
{
    struct invalidation *sent = add(sim, row);
    sent->node = node;
    sent->is_clear = is_clear;
    sent->serial = node->core->outbox.last_serial + 1;
    sent->misdirected = is_misled(node);
    list_append(&node->undelivered, &sent->link);
    if (is_clear)
        disturb_cache(sim, text_of(row->cache->name));
    check_disturb(sim, row, sim->scenario.double_delete_ms);
    return sent;
}

static void deliver(struct sim *sim, struct invalidation *sent)
{
    sent->delivered_step = sim_stamp(sim);
    sent->delivered_ms = sim->now_ms;
    list_remove(&sent->link);
}

void check_invalidation_answer(struct sim *sim, struct invalidation *sent,
                               const struct answer *answer)
{
    struct node *node = sent->node;
    TRACE(sim, "n%d answers the invalidation from %d ms: %s", node->index, (int)sent->sent_ms,
          answer->status == ANSWER_OK ? "done" : "error");
    check_deadline(sim, node, sent->sent_ms);
    if (answer->status != ANSWER_OK && sim->troubled_ms < sent->sent_ms)
        report_violation(sim, "service", "an invalidation failed with no fault");
    if (answer->status != ANSWER_OK)
        return;
    sent->answered_step = sim_stamp(sim);
    /* Without the flag nothing would make up for a crash, so the node must be done with it. */
    bool is_strict = sent->row->cache->consistency == CONSISTENCY_STRICT;
    if ((is_strict || !node->flag) && !sent->misdirected && !sent->delivered_step)
        deliver(sim, sent);
}

void check_deliveries(struct sim *sim, struct node *node)
{
    if (core_is_delivering(node->core) || is_misled(node))
        return;
    LIST_EACH(sent, &node->undelivered, struct invalidation, link)
        deliver(sim, sent);
}

bool check_late_commit(struct sim *sim, const struct invalidation *early)
{
    const struct scenario *scenario = &sim->scenario;
    if (sim->windows_lost_ms >= early->sent_ms || early->misdirected)
        return false;
    struct invalidation *commit = add(sim, early->row);
    commit->early = early;
    /* It ends with the row's last window, each copy of which counts from when its news came. */
    commit->window_end_ms = early->row->disturbed_ms;
    if (sim->troubled_ms >= early->sent_ms || scenario->fence)
        commit->window_end_ms =
            sim->now_ms + scenario->double_delete_ms + scenario->redis_timeout_ms + WINDOW_SLACK_MS;
    TALLY(sim, "commit within the window of an earlier invalidation");
    return true;
}

/* ---- At Redis ---- */

static void mislead(struct sim *sim, struct node *node)
{
    TALLY(sim, "operation served by a deposed primary");
    node->misled_until_step = UINT64_MAX;
    LIST_EACH(sent, &node->undelivered, struct invalidation, link)
        sent->misdirected = true;
}

static void note_record(struct invalidation *sent, struct log_position position)
{
    if (!sent->recorded)
        sent->position = position;
    sent->recorded = true;
}

static void keys_applied(struct sim *sim, struct node *node, const struct invalidate_op *op,
                         struct log_position last, bool is_open)
{
    for (size_t i = 0; i < op->count; i++) {
        check_disturb(sim, database_row(sim, op->keys[i].key), sim->scenario.double_delete_ms);
        if (!op->append || !is_open)
            continue;
        /* A notice has its name right after it. */
        const struct notice *notice = (const struct notice *)(const void *)op->keys[i].key.data - 1;
        LIST_EACH(sent, &node->undelivered, struct invalidation, link) {
            if (sent->serial == notice->serial && sent->step > node->started_step)
                note_record(sent,
                            (struct log_position){last.epoch, last.sequence + 1 + i - op->count});
        }
    }
}

static void clear_applied(struct sim *sim, struct node *node, const struct state_op *op,
                          uint64_t sent_step)
{
    disturb_cache(sim, op->cache);
    LIST_EACH(sent, &node->undelivered, struct invalidation, link) {
        if (sent->is_clear && sent->step < sent_step &&
            text_equal(op->cache, text_of(sent->row->cache->name)))
            note_record(sent, op->last);
    }
}

void check_op_applied(struct sim *sim, struct node *node, const struct shared_op *op,
                      const struct server *server, uint64_t sent_step)
{
    sim->top_epoch = MAX(sim->top_epoch, server->model.state.last.epoch);
    if (server->deposed && sent_step)
        mislead(sim, node);
    if (op->kind == SHARED_INVALIDATE)
        keys_applied(sim, node, OP_AS(invalidate_op, op), server->model.state.last, sent_step);
    else if (op->kind == SHARED_CLEAR)
        clear_applied(sim, node, OP_AS(state_op, op), sent_step);
    else if (op->kind == SHARED_SYNC && op->status == SHARED_OK && OP_AS(state_op, op)->repair)
        report_count(sim, "path",
                     OP_AS(state_op, op)->base == OP_AS(state_op, op)->token
                         ? "repair that reset the generations"
                         : "repair that kept the generations",
                     1);
}

void check_rollback(struct sim *sim)
{
    EACH_NODE(node, sim) {
        LIST_EACH(sent, &node->undelivered, struct invalidation, link)
            sent->rolled_back |= sent->is_clear;
    }
}

/* ---- At the other nodes ---- */

static bool positions_equal(struct log_position a, struct log_position b)
{
    return a.epoch == b.epoch && a.sequence == b.sequence;
}

static void hear(struct sim *sim, struct node *node, const struct log_record *record)
{
    if (record->kind == RECORD_KEY)
        check_disturb(sim, database_row(sim, record->name), record->window_ms);
    else if (record->kind == RECORD_CLEAR)
        disturb_cache(sim, record->name);
    for (struct invalidation *sent = sim->invalidations; sent; sent = sent->older) {
        if (sent->recorded && positions_equal(sent->position, record->position) &&
            sent->node->core && sent->node->core->sync.sender == record->sender)
            sent->heard_steps[node->index] = sim_stamp(sim);
    }
}

static void hear_all(struct sim *sim, struct node *node, const struct follow_op *follow)
{
    const struct follower *follower = &node->core->sync.follower;
    struct log_position next = follow->after;
    if (follow != &follower->op || !follower->placed || !positions_equal(follower->position, next))
        return;
    for (size_t i = 0; i < follow->count; i++) {
        next.sequence++;
        if (!positions_equal(follow->records[i].position, next))
            return;
        hear(sim, node, &follow->records[i]);
    }
}

void check_op_returns(struct sim *sim, struct node *node, const struct shared_op *op)
{
    if (op->kind == SHARED_FOLLOW && op->status == SHARED_OK) {
        hear_all(sim, node, OP_AS(follow_op, op));
    } else if (op->kind == SHARED_SYNC || op->kind == SHARED_CLEAR) {
        if (op->status == SHARED_OK && is_misled(node) &&
            OP_AS(state_op, op)->topology == network_topology(sim, NULL))
            node->misled_until_step = sim_stamp(sim);
    } else if (op->kind == SHARED_FILL || op->kind == SHARED_LEASE) {
        const struct entry_op *entry = OP_AS(entry_op, op);
        bool is_void = op->kind == SHARED_FILL && op->status == SHARED_REFUSED;
        if (is_void || entry->window_ms > 0)
            node->dropped_ms = sim->now_ms;
        /* Such a window was opened under another clock. */
        if (entry->window_ms > sim->scenario.double_delete_ms)
            check_disturb(sim, database_row(sim, entry->key), sim->scenario.double_delete_ms);
    } else if (op->kind == SHARED_RENEW && OP_AS(entry_op, op)->lease_ms == 0) {
        /* A load that has waited too long gives up its lease, but goes on for its readers. */
        struct text key = OP_AS(entry_op, op)->key;
        if (key.data[0] != '\001') /* a filter's entry */
            check_disturb(sim, database_row(sim, key), sim->scenario.deadline_ms);
    }
}

/* ---- A node's life ---- */

void check_node_started(struct sim *sim, struct node *node)
{
    node->started_step = sim_stamp(sim);
    node->place = node->memory_epoch = UINT64_MAX;
    check_trouble(sim, 0);
}

void check_node_event(struct sim *sim, struct node *node)
{
    const struct core *core = node->core;
    uint64_t place = 2 * core->metrics.log_gaps + core->sync.follower.placed;
    if (place != node->place) {
        sim->windows_lost_ms = MAX(sim->windows_lost_ms, sim->now_ms);
        check_trouble(sim, 0);
    }
    if (core->memory.last_epoch != node->memory_epoch)
        node->dropped_ms = sim->now_ms;
    node->place = place;
    node->memory_epoch = core->memory.last_epoch;
}

void check_node_stopped(struct sim *sim, struct node *node)
{
    if (!list_is_empty(&node->reads))
        report_violation(sim, "answers", "a node stopped without answering a read");
    LIST_EACH(sent, &node->undelivered, struct invalidation, link) {
        if (sent->answered_step && !sent->misdirected)
            continue; /* the flag stands for it */
        list_remove(&sent->link);
        if (sent->answered_step) {
            TALLY(sim, "invalidation lost with a deposed primary and its sender");
            sent->lost = true;
            client_repeat(sim, sent);
        }
    }
}
