#include "sim/database.h"

#include "sim/check.h"
#include "sim/node.h"

#include <stdio.h>

enum {
    LARGE_VALUE_BYTES = 40000, /* a few of these fill a tiny memory */
    MAX_QUERY_KEYS = 16,
    PAGE_ROWS = 8,
    FLOOD_ROWS = 2000,
    MAX_INSERTS = 24,
    HANG_MAX_MS = 3000,
};

struct query {
    struct event event;
    struct list link;
    struct node *node;
    struct batch *batch;
    int64_t end_ms;
    struct fetch *fetches[];
};

static enum content pick_content(struct sim *sim)
{
    return sim_chance(sim, 20)  ? CONTENT_ABSENT
           : sim_chance(sim, 5) ? CONTENT_EMPTY
                                : CONTENT_VALUE;
}

void database_open(struct sim *sim)
{
    sim->row_count = SCENARIO_CACHES * (int)sim->scenario.rows;
    sim->row_capacity = sim->row_count + (sim->scenario.flood ? FLOOD_ROWS : 0);
    sim->rows = must(calloc((size_t)sim->row_capacity, sizeof *sim->rows));
    for (int i = 0; i < sim->row_capacity; i++) {
        struct row *row = &sim->rows[i];
        bool is_spare = i >= sim->row_count;
        row->cache = &sim->config->caches[is_spare ? SCENARIO_CACHES - 1 : i % SCENARIO_CACHES];
        snprintf(row->keys[0], sizeof row->keys[0], "%.1s:u%d", row->cache->name, i);
        memcpy(row->keys[1], row->keys[0], sizeof row->keys[1]);
        row->keys[1][strlen("a:")] = sim->scenario.fence ? 'y' : 'U';
        row->version = &row->first;
        row->first.content = is_spare ? CONTENT_ABSENT : pick_content(sim);
        row->first.replaced_step = UINT64_MAX;
    }
}

void database_close(struct sim *sim)
{
    for (struct row *row = sim->rows; row < sim->rows + sim->row_capacity; row++) {
        for (struct fetch *fetch; (fetch = row->fetches); free(fetch))
            row->fetches = fetch->older;
        for (struct version *version; (version = row->version)->older; free(version))
            row->version = version->older;
    }
    free(sim->rows);
}

struct row *database_pick(struct sim *sim)
{
    return &sim->rows[random_below(&sim->random, sim->row_count)];
}

struct row *database_pick_absent(struct sim *sim)
{
    return &sim->rows[sim_between(sim, sim->row_count, sim->row_capacity - 1)];
}

struct row *database_pick_to_write(struct sim *sim)
{
    if (sim->row_capacity - sim->row_count > FLOOD_ROWS - MAX_INSERTS && sim_chance(sim, 50))
        return &sim->rows[sim->row_count++];
    return database_pick(sim);
}

struct row *database_row(struct sim *sim, struct text key)
{
    size_t prefix = strlen("a:u");
    int64_t index;
    if (key.size <= prefix ||
        !text_to_integer((struct text){key.data + prefix, key.size - prefix}, &index) ||
        index >= sim->row_capacity)
        report_violation(sim, "keys", "nobody asked for '%s'", TEXT_SHOW(key));
    return &sim->rows[index];
}

void database_commit(struct sim *sim, struct row *row)
{
    static const char *const names[] = {"absent", "empty", "a value"};
    struct version *version = NEW(struct version);
    *version = (struct version){row->version, pick_content(sim), sim->now_ms, UINT64_MAX};
    row->version->replaced_step = sim_stamp(sim);
    row->version = version;
    TRACE(sim, "db commits %s: %s", row->keys[0], names[version->content]);
}

/* ---- Values: each is the number of its load, and then padding ---- */

static size_t value_size(const struct sim *sim, const struct fetch *fetch)
{
    return fetch->version->content != CONTENT_VALUE ? 0
           : sim->scenario.tiny_memory              ? LARGE_VALUE_BYTES
                                                    : 16;
}

static struct blob *value_of(const struct sim *sim, const struct fetch *fetch)
{
    struct blob *value = must(blob_create(value_size(sim, fetch)));
    memset(value->data, 0, value->size);
    snprintf(value->data, value->size, "#%u", fetch->number);
    return value;
}

bool database_gave(const struct sim *sim, const struct fetch *fetch, const struct answer *answer)
{
    return fetch->state == FETCH_DONE &&
           (fetch->version->content == CONTENT_ABSENT) == (answer->status == ANSWER_ABSENT) &&
           answer->value.size == value_size(sim, fetch) &&
           (answer->value.size == 0 || strtoul(answer->value.data + 1, NULL, 10) == fetch->number);
}

/* ---- Queries ---- */

static void hand_back(struct sim *sim, struct query *query)
{
    struct batch *batch = query->batch;
    for (size_t i = 0; i < batch->count; i++) {
        struct load *load = &batch->loads[i];
        struct fetch *fetch = query->fetches[i];
        fetch->state = batch->status == BATCH_DONE ? FETCH_DONE : FETCH_FAILED;
        fetch->ended_ms = sim->now_ms;
        if (fetch->state == FETCH_DONE && fetch->version->content != CONTENT_ABSENT) {
            load->status = LOAD_FOUND;
            load->value = value_of(sim, fetch);
        }
        TRACE(sim, "n%d load #%u %s", query->node->index, fetch->number,
              fetch->state == FETCH_DONE ? "returns" : "fails");
    }
    error_set(&batch->error, "the query failed");
    batch->described = batch->status != BATCH_UNREACHABLE;
    batch->types[0] = PARAM_TEXT;
    batch->fence = (enum fence)sim->scenario.fence;
    batch->max_keys = MAX_QUERY_KEYS;

    struct node *node = query->node;
    if (batch->described && !batch->scan)
        node->knows_fence[batch->cache - sim->config->caches] = true;
    sim_cancel(sim, &query->event);
    list_remove(&query->link);
    free(query);
    check_query_returns(sim, node, batch);
    core_batch_done(node->core, batch, node_now_ms(sim, node));
    node_stir(sim, node);
}

static void finish(struct sim *sim, void *subject)
{
    struct query *query = subject;
    if (!node_postpones(sim, query->node, &query->event))
        hand_back(sim, query);
}

static void scan_page(struct sim *sim, const struct batch *batch)
{
    struct scan *scan = batch->scan;
    int64_t at = 0;
    text_to_integer(blob_text(scan->cursor), &at);
    TRACE(sim, "db lists %s from row %d", batch->cache->name, (int)at);
    for (int64_t end = MIN(at + PAGE_ROWS, sim->row_count); at < end; at++) {
        const struct row *row = &sim->rows[at];
        if (row->cache == batch->cache->lists && row->version->content != CONTENT_ABSENT)
            scan->visit(scan, text_of(row->keys[at % SIM_MAX_SPELLINGS]));
    }
    blob_release(scan->cursor);
    scan->cursor = must(blob_printf("%d", (int)at));
    scan->finished = at >= sim->row_count;
    scan->is_exact = !sim->scenario.fence;
}

/* A window that Redis has lost covers no lag, so the replica then happens to have none. */
static int64_t replica_lag_ms(struct sim *sim, struct batch *batch)
{
    int64_t window_ms = sim->scenario.double_delete_ms;
    batch->from_replica = sim->scenario.replica && batch->may_lag && window_ms > 0;
    return batch->from_replica && sim->data_lost_ms < sim->now_ms - window_ms
               ? sim_between(sim, window_ms / 2, window_ms - 1)
               : 0;
}

static void take_snapshot(struct sim *sim, void *subject)
{
    struct query *query = subject;
    struct batch *batch = query->batch;
    int64_t visible_ms = sim->now_ms - replica_lag_ms(sim, batch);
    if (batch->scan && batch->status == BATCH_DONE)
        scan_page(sim, batch);
    for (size_t i = 0; i < batch->count; i++) {
        const struct row *row = database_row(sim, batch->loads[i].key);
        struct fetch *fetch = query->fetches[i];
        const struct version *version = row->version;
        while (version->older && version->committed_ms > visible_ms)
            version = version->older;
        fetch->version = version;
        fetch->snapshot_step = version == row->version ? sim_stamp(sim) : version->replaced_step;
        report_count(sim, "path", "old row from a lagging replica", version != row->version);
        TRACE(sim, "db gives load #%u what was committed at %d ms", fetch->number,
              (int)version->committed_ms);
        if (sim->now_ms < row->poisoned_until_ms && batch->status == BATCH_DONE) {
            batch->status = BATCH_REJECTED;
            report_count(sim, "path", "batch rejected for one of several keys", batch->count > 1);
        }
    }
    sim_after(sim, &query->event, query->end_ms - sim->now_ms, finish, query);
}

/* Decides how a query ends, and returns how long it takes. */
static int64_t decide(struct sim *sim, struct batch *batch)
{
    int64_t timeout_ms = sim->scenario.query_timeout_ms;
    int64_t length_ms = sim_between(sim, 0, sim->is_winding_down ? 1 : sim->scenario.query_ms);
    batch->status = BATCH_DONE;
    if (sim->now_ms < sim->origin_down_until_ms) {
        batch->status = BATCH_UNREACHABLE;
    } else if (sim->now_ms < sim->origin_hung_until_ms) {
        length_ms = sim_between(sim, timeout_ms, HANG_MAX_MS); /* as a library's loader can */
        check_trouble(sim, length_ms);
    } else if (sim->now_ms < sim->origin_slow_until_ms) {
        length_ms = MIN(sim_between(sim, 0, timeout_ms * 3 / 2), timeout_ms);
        batch->status = length_ms == timeout_ms ? BATCH_TIMED_OUT : BATCH_DONE;
        check_trouble(sim, length_ms);
    }
    return length_ms;
}

static struct fetch *begin_fetch(struct sim *sim, struct node *node, struct text key)
{
    struct row *row = database_row(sim, key);
    struct fetch *fetch = NEW(struct fetch);
    *fetch = (struct fetch){
        .older = row->fetches,
        .number = ++sim->fetch_count,
        .node = node,
        .spelling = !text_equal(key, text_of(row->keys[0])),
        .is_blind = !node->knows_fence[row->cache - sim->config->caches],
        .begun_ms = sim->now_ms,
        .ended_ms = TIME_NEVER,
    };
    row->fetches = fetch;
    TRACE(sim, "n%d load #%u of %s begins", node->index, fetch->number, key.data);
    check_load(sim, row, fetch);
    return fetch;
}

void database_query(struct sim *sim, struct node *node, struct batch *batch)
{
    struct query *query = must(calloc(1, sizeof *query + batch->count * sizeof *query->fetches));
    int64_t length_ms = decide(sim, batch), running = 0;
    query->node = node;
    query->batch = batch;
    query->end_ms = sim->now_ms + length_ms;
    list_append(&node->queries, &query->link);
    for (size_t i = 0; i < batch->count; i++)
        query->fetches[i] = begin_fetch(sim, node, batch->loads[i].key);
    /* An early snapshot and a late answer is the dangerous order. */
    int64_t wait_ms = sim_chance(sim, 60) ? 0 : sim_between(sim, 0, length_ms);
    sim_after(sim, &query->event, wait_ms, take_snapshot, query);

    LIST_EACH(other, &node->queries, struct query, link)
        running++;
    check_query(sim, node, batch, running);
}

void database_disconnect(struct sim *sim, struct node *node)
{
    LIST_EACH(query, &node->queries, struct query, link) {
        query->batch->status = BATCH_UNREACHABLE;
        hand_back(sim, query);
    }
}
