#include "sim/client.h"

#include "sim/check.h"
#include "sim/database.h"
#include "sim/node.h"

enum {
    RETRY_MAX_MS = 60,
    EARLY_PERCENT = 30,
    FLOOD_READS = 8,
    FLOOD_GAP_MS = 60,
    FLOOD_RUSH_MS = 250,
};

/* One change of a row. It lasts until it is committed and a node has accepted its invalidation. */
struct write {
    struct request request;
    struct sim *sim;
    struct row *row;
    bool is_clear, is_committed;
    struct invalidation *sent; /* unless it has yet to be sent, or sent again */
    struct event send, commit;
};

/* ---- Reads ---- */

static void read_done(struct request *request)
{
    struct read *read = CONTAINER_OF(request, struct read, request);
    if (!read->node->crashing)
        check_answer(read->sim, read);
    read->answered = true;
    list_remove(&read->link);
    blob_release(request->storage);
}

struct read *client_read(struct sim *sim, struct node *node, struct row *row, int spelling)
{
    struct text key = text_of(row->keys[spelling]);
    struct read *read = NEW(struct read);
    *read = (struct read){
        .request = {.kind = REQUEST_READ, .key = key, .done = read_done},
        .sim = sim,
        .node = node,
        .row = row,
        .spelling = spelling,
        .begun_ms = sim->now_ms,
        .begun_step = sim_stamp(sim),
        .older = sim->reads,
    };
    sim->reads = read;
    list_append(&node->reads, &read->link);

    hit_begin(node->reader);
    if (hit_find(node->reader, key, hit_hash(node->reader, key), node_now_ms(sim, node),
                 &read->request.answer))
        read_done(&read->request);
    hit_end(node->reader);
    if (!read->answered) {
        TRACE(sim, "n%d GET %s goes to the core", node->index, key.data);
        core_submit(node->core, &read->request, node_now_ms(sim, node));
        node_stir(sim, node);
    }
    return read;
}

static void read_something(struct sim *sim, void *subject)
{
    if (sim->is_winding_down)
        return;
    struct row *row = database_pick(sim);
    int spelling = sim_chance(sim, 25) ? (int)sim->scenario.spellings - 1 : 0;
    for (int64_t herd = sim_chance(sim, 10) ? 2 * sim->scenario.nodes : 1; herd > 0; herd--) {
        struct node *node = node_pick(sim);
        if (node)
            client_read(sim, node, row, spelling);
    }
    sim_after(sim, &sim->next_read, sim_between(sim, 1, 2 * sim->scenario.read_gap_ms),
              read_something, subject);
}

static void flood(struct sim *sim, void *subject)
{
    if (sim->is_winding_down)
        return;
    EACH_NODE(node, sim) {
        for (int i = 0; i < FLOOD_READS && node_is_awake(sim, node); i++)
            client_read(sim, node, database_pick_absent(sim), 0);
    }
    /* It begins with a rush, since a few suspects are no flood. */
    int64_t gap_ms = sim->now_ms < FLOOD_RUSH_MS ? FLOOD_GAP_MS / 6 : FLOOD_GAP_MS;
    sim_after(sim, &sim->next_flood, gap_ms, flood, subject);
}

/* ---- Writes ---- */

static void finish_if_done(struct sim *sim, struct write *write)
{
    if (!write->is_committed || !write->sent || !write->sent->answered_step)
        return;
    sim->open_writes--;
    free(write);
}

static void send_invalidation(struct sim *sim, void *subject);

static void send_soon(struct sim *sim, struct write *write, int64_t max_ms)
{
    write->sent = NULL;
    sim_after(sim, &write->send, sim_between(sim, 0, max_ms), send_invalidation, write);
}

static void invalidation_done(struct request *request)
{
    struct write *write = CONTAINER_OF(request, struct write, request);
    struct sim *sim = write->sim;
    blob_release(request->storage);
    if (!write->sent->node->crashing)
        check_invalidation_answer(sim, write->sent, &request->answer);
    if (write->sent->answered_step)
        finish_if_done(sim, write);
    else
        send_soon(sim, write, RETRY_MAX_MS);
}

static void submit(struct sim *sim, struct write *write, struct node *node)
{
    const char *key = write->is_clear
                          ? write->row->cache->name
                          : write->row->keys[random_below(&sim->random, sim->scenario.spellings)];
    TRACE(sim, "n%d %s %s", node->index, write->is_clear ? "SW.CLEAR" : "DEL", key);
    write->request = (struct request){.kind = write->is_clear ? REQUEST_CLEAR : REQUEST_INVALIDATE,
                                      .key = text_of(key),
                                      .done = invalidation_done};
    write->sent = check_invalidation(sim, node, write->row, write->is_clear);
    core_submit(node->core, &write->request, node_now_ms(sim, node));
    node_stir(sim, node);
}

static void send_invalidation(struct sim *sim, void *subject)
{
    struct node *node = node_pick(sim);
    if (node)
        submit(sim, subject, node);
    else
        send_soon(sim, subject, RETRY_MAX_MS);
}

static struct write *begin_write(struct sim *sim, struct row *row, bool is_clear)
{
    struct write *write = NEW(struct write);
    *write = (struct write){.sim = sim, .row = row, .is_clear = is_clear, .is_committed = true};
    sim->open_writes++;
    return write;
}

void client_repeat(struct sim *sim, const struct invalidation *lost)
{
    send_soon(sim, begin_write(sim, lost->row, lost->is_clear), RETRY_MAX_MS);
}

static void commit_late(struct sim *sim, void *subject)
{
    struct write *write = subject;
    database_commit(sim, write->row);
    write->is_committed = true;
    if (write->sent && !check_late_commit(sim, write->sent))
        client_repeat(sim, write->sent);
    finish_if_done(sim, write);
}

static void write_something(struct sim *sim, void *subject)
{
    if (sim->is_winding_down)
        return;
    struct row *row = database_pick_to_write(sim);
    struct write *write = begin_write(sim, row, sim_chance(sim, sim->scenario.clear_percent));
    struct node *node = node_pick(sim);
    int64_t window_ms = sim->scenario.double_delete_ms;
    /* A replica's lag uses up the window. */
    if (node && window_ms > 0 && !sim->scenario.replica && sim_chance(sim, EARLY_PERCENT)) {
        write->is_committed = false;
        sim_after(sim, &write->commit, sim_between(sim, 0, window_ms - 1), commit_late, write);
        submit(sim, write, node);
    } else {
        database_commit(sim, row);
        send_soon(sim, write, 3);
    }
    sim_after(sim, &sim->next_write, sim_between(sim, 1, 2 * sim->scenario.write_gap_ms),
              write_something, subject);
}

void clients_open(struct sim *sim)
{
    sim_after(sim, &sim->next_read, 0, read_something, NULL);
    if (sim->scenario.flood)
        sim_after(sim, &sim->next_flood, 0, flood, NULL);
    sim_after(sim, &sim->next_write, sim_between(sim, 0, sim->scenario.write_gap_ms),
              write_something, NULL);
}

void clients_close(struct sim *sim)
{
    for (struct read *read; (read = sim->reads); free(read))
        sim->reads = read->older;
    for (struct invalidation *sent; (sent = sim->invalidations); free(sent))
        sim->invalidations = sent->older;
}
