#include "origin/sql/review.h"

#include "origin/kind.h"
#include "origin/replica/replicas.h"
#include "origin/sql/plan.h"
#include "origin/sql/sql.h"

#include <inttypes.h>

struct review {
    const struct cache_config *cache;
    const struct log *findings;
    struct sql_plan *plan;
};

static void review_indexes(const struct review *review)
{
    const struct sql_plan *plan = review->plan;
    const struct cache_config *cache = review->cache;
    struct buffer columns = {0};
    for (size_t i = 0; i < cache->param_count; i++) {
        buffer_append(&columns, i ? TEXT(", ") : TEXT(""));
        sql_write_name(&columns, &plan->driver->syntax, text_of(plan->key_columns[i]->name));
    }
    const char *names = buffer_string(&columns) ? columns.data : "...";
    if (!plan->is_indexed)
        log_write(review->findings, LOG_LEVEL_WARNING,
                  "cache %s: its key is not indexed, so each load reads the whole table; "
                  "CREATE INDEX seawall_%08" PRIx64 " ON %s (%s)",
                  cache->name, cache->fingerprint >> 32, plan->table.quoted, names);
    if (!plan->is_unique && cache->rows == ROWS_ONE)
        log_write(review->findings, LOG_LEVEL_WARNING,
                  "cache %s: its key is not unique, and one that has two rows is an error; add a "
                  "unique index on %s (%s), or set rows: many",
                  cache->name, plan->table.quoted, names);
    buffer_free(&columns);
}

/* Under a collation that folding lacks, an invalidation has to reach further. */
static void review_collation(const struct review *review, struct sql_session *session,
                             const char *name, const struct sql_table *table,
                             const struct sql_table_column *column)
{
    struct buffer clause = {0};
    if (column && column->fence != FENCE_KEY && !table->is_view &&
        sql_table_recollate(session, name, column->name, &clause) && clause.size > 0)
        log_write(review->findings, column->fence == FENCE_ANY ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                  "cache %s: the collation %s equates keys that Seawall tells apart, so an "
                  "invalidation reloads %s and no filter is complete; ALTER TABLE %s %s",
                  review->cache->name, column->collation,
                  column->fence == FENCE_ANY ? "every key" : "similar keys too", table->quoted,
                  clause.data);
    buffer_free(&clause);
}

/* Of the columns that keys are made of. A watched table that is missing is the feed's finding. */
static bool review_collations(void *context, struct sql_session *session)
{
    const struct review *review = context;
    const struct cache_config *cache = review->cache;
    struct sql_plan *plan = review->plan;
    for (size_t i = 0; cache->table && !cache->watch.count && i < cache->param_count; i++)
        review_collation(review, session, cache->table, &plan->table, plan->key_columns[i]);
    for (size_t i = 0; i < cache->watch.count; i++) {
        const struct watch_config *watch = &cache->watch.items[i];
        struct sql_table table;
        if (watch->lookup || watch->key.count == 0 ||
            !sql_table_read(session, watch->table, &table, &plan->arena))
            continue;
        for (size_t j = 0; j < watch->key.count; j++)
            review_collation(review, session, watch->table, &table,
                             sql_table_column(&table, watch->key.items[j]));
    }
    return true;
}

static void review_query(const struct review *review)
{
    const struct sql_plan *plan = review->plan;
    const struct cache_config *cache = review->cache;
    for (size_t param = 0; param < cache->param_count; param++) {
        bool is_known = cache->params[param].type != PARAM_UNKNOWN;
        for (size_t i = 0; i < plan->query.slot_count; i++)
            is_known |= plan->slots[i].param == param && plan->slots[i].type != SQL_UNKNOWN;
        if (!is_known)
            log_write(review->findings, LOG_LEVEL_WARNING,
                      "cache %s: the type of {%s} does not follow from the query, so it is sent as "
                      "text; give it under params",
                      cache->name, cache->params[param].name);
    }
    const struct sql_column *columns = plan->shape.columns;
    for (size_t i = 0; i < plan->column_count && !cache->value; i++) {
        size_t first = 0;
        while (strcmp(columns[first].name, columns[i].name) != 0)
            first++;
        if (first < i)
            log_write(review->findings, LOG_LEVEL_WARNING,
                      "cache %s: two columns are named '%s', and most JSON readers keep only the "
                      "last; rename one with AS",
                      cache->name, columns[i].name);
    }
}

static const char *example_of(enum sql_type type)
{
    switch (type) {
    case SQL_UUID:
        return "00000000-0000-0000-0000-000000000000";
    case SQL_BOOLEAN:
        return "true";
    case SQL_DATE:
        return "2000-01-01";
    case SQL_TIME:
        return "00:00:00";
    case SQL_DATETIME:
        return "2000-01-01T00:00:00";
    case SQL_INSTANT:
        return "2000-01-01T00:00:00Z";
    default:
        return NULL;
    }
}

/* A key that is likely to be valid. It need not exist for the query to run. */
static void write_example(struct buffer *key, const struct sql_plan *plan)
{
    const struct cache_config *cache = plan->cache;
    for (size_t param = 0; param < cache->param_count; param++) {
        const struct param_config *config = &cache->params[param];
        const char *example = config->type == PARAM_UUID ? example_of(SQL_UUID) : NULL;
        for (size_t i = 0; i < plan->query.slot_count && !example; i++)
            if (plan->slots[i].param == param)
                example = example_of(plan->slots[i].type);
        buffer_append(key, cache->literals[param]);
        if (example)
            buffer_append(key, text_of(example));
        else
            buffer_printf(key, "%" PRId64, CLAMP(1, config->min, config->max));
    }
    buffer_append(key, cache->literals[cache->param_count]);
}

static void try_load(const struct review *review, struct origin_connection *connection)
{
    const struct cache_config *cache = review->cache;
    struct buffer key = {0};
    write_example(&key, review->plan);
    struct load load = {.key = text_of(buffer_string(&key) ? key.data : "")};
    struct batch batch = {.cache = cache, .loads = &load, .count = 1};
    origin_load(connection, &batch);
    if (batch.status != BATCH_DONE || load.status == LOAD_FAILED)
        log_write(review->findings, LOG_LEVEL_ERROR, "cache %s: a trial load failed: %s",
                  cache->name,
                  batch.status != BATCH_DONE ? batch.error.message : blob_text(load.value).data);
    else
        log_write(review->findings, LOG_LEVEL_INFO, "cache %s: %s, %s", cache->name,
                  load.status == LOAD_INVALID ? "the database accepts its query" : "it loads",
                  batch.max_keys > 1 ? "in batches" : "one key a query");
    blob_release(load.value);
    buffer_free(&key);
}

static bool make_plan(void *context, struct sql_session *session)
{
    struct review *review = context;
    return (review->plan = sql_plan_create(session, review->cache));
}

static void review_cache(struct review *review, struct origin_connection *connection)
{
    const struct cache_config *cache = review->cache;
    struct sql_session *session = sql_session_of(connection);
    if (!sql_session_work(session, make_plan, review)) {
        log_write(review->findings, LOG_LEVEL_ERROR, "cache %s: %s", cache->name,
                  session->error.message);
        return;
    }
    try_load(review, connection);
    if (cache->query)
        review_query(review);
    else if (!review->plan->table.is_view && cache->param_count > 0)
        review_indexes(review);
    if (session->driver->recollation_query)
        sql_session_work(session, review_collations, review);
    sql_plan_release(review->plan);
}

static void ignore_key(struct scan *scan, struct text key)
{
    (void)scan;
    (void)key;
}

static void review_listing(const struct cache_config *source, struct origin_connection *connection,
                           const struct log *findings)
{
    struct scan scan = {.limit = 1, .visit = ignore_key};
    struct batch batch = {.cache = source, .scan = &scan};
    origin_load(connection, &batch);
    if (batch.status != BATCH_DONE)
        log_write(findings, LOG_LEVEL_ERROR, "cache %s: its filter cannot list the keys: %s",
                  source->name, batch.error.message);
    blob_release(scan.cursor);
}

static bool reach(void *context, struct sql_session *session)
{
    struct buffer text = {0};
    buffer_append(&text, TEXT("SELECT 1"));
    bool reached = sql_session_describe(session, &text, &(struct sql_shape){0}, context);
    buffer_free(&text);
    return reached;
}

void sql_review(struct origin_connection *connection, const struct log *findings)
{
    const struct origin_config *own = connection->origin->own;
    const struct config *config = connection->origin->config;
    struct sql_session *session = sql_session_of(connection);
    struct arena arena = {0};
    bool reached = session && sql_session_work(session, reach, &arena);
    arena_free(&arena);
    if (!reached) {
        log_write(findings, LOG_LEVEL_ERROR, "origin %s: %s", own->name,
                  session ? session->error.message : "out of memory");
        return;
    }
    log_write(findings, LOG_LEVEL_INFO, "origin %s: reached %s", own->name, own->url.shown);
    replicas_inspect(connection->origin, session, findings);
    for (size_t i = 0; i < config->cache_count; i++) {
        const struct cache_config *cache = &config->caches[i], *source = cache->filter.source;
        if (cache->origin == own)
            review_cache(&(struct review){cache, findings, NULL}, connection);
        if (source && source->origin == own && source->query)
            review_listing(source, connection, findings);
    }
}
