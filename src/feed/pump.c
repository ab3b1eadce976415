#include "feed/pump.h"

#include "base/clock.h"
#include "core/checkpoint.h"
#include "feed/lookup.h"

enum {
    GROUP_MS = 10, /* the longest that a commit waits for the stream to pause */
    MARK_POLL_MS = 10,
    /* When it is this far behind, so many keys of one cache become a clear, so as to catch up. */
    BEHIND_MS = 500,
    BEHIND_KEYS = 256,
    REPORT_KEYS = 1024, /* few enough that Redis takes them well within its timeout */
    QUIET_MS = 10000,
    MAX_STALLS = 4, /* then it skips whatever in the stream keeps stopping it */
};

void pump_report(const struct pump *pump, struct lead_report report)
{
    report.feed = pump->origin->feed.id;
    pump->host.report(pump->host.context, &report);
}

/* ---- Invalidating ---- */

static void clear(struct pump *pump, const struct rule *rule, const char *why)
{
    pump_report(pump, (struct lead_report){.kind = LEAD_CLEAR, .cache = rule->cache});
    int64_t now_ms = clock_now_ms();
    if (!*why || now_ms < pump->quiet_until_ms)
        return;
    pump->quiet_until_ms = now_ms + QUIET_MS;
    log_write(pump->log, LOG_LEVEL_INFO, "the feed cleared cache %s for table %s: %s",
              rule->cache->name, rule->watch->table, why);
}

static void report_keys(const struct pump *pump, const struct rule *rule, struct text items)
{
    struct text keys[REPORT_KEYS];
    while (items.size > 0) {
        struct lead_report report = {.kind = LEAD_KEYS, .cache = rule->cache, .keys = keys};
        while (items.size > 0 && report.key_count < REPORT_KEYS)
            keys[report.key_count++] = changes_next_item(&items);
        pump_report(pump, report);
    }
}

static void look_up(struct pump *pump, const struct rule *rule)
{
    struct buffer keys = {0};
    struct error why;
    if (lookup_run(pump->session, &pump->changes, rule, &keys)) {
        report_keys(pump, rule, buffer_text(&keys));
    } else {
        const struct sql_session *session = pump->session;
        error_set(&why, "its keys query failed: %s",
                  rule->cache->sensitive ? session->code : session->error.message);
        clear(pump, rule, why.message);
    }
    buffer_free(&keys);
}

static void deliver(void *context, const struct rule *rule)
{
    struct pump *pump = context;
    bool is_behind = pump->marked_ms && clock_now_ms() - pump->marked_ms > BEHIND_MS;
    if (rule->committed_why)
        clear(pump, rule, rule->committed_why);
    else if (is_behind && rule->committed_count > BEHIND_KEYS)
        clear(pump, rule, "rows are changing faster than keys can be invalidated");
    else if (rule->watch->lookup)
        look_up(pump, rule);
    else
        report_keys(pump, rule, (struct text){rule->items.data, rule->committed_size});
}

static bool flush(struct pump *pump, struct error *error)
{
    if (!pump->kind->await_visible(pump->reader, error))
        return false;
    changes_take(&pump->changes, deliver, pump);
    return true;
}

/* ---- Checkpoints ---- */

/* `first` is the first of the cache's rules. */
static bool cover(struct pump *pump, const struct rule *first)
{
    struct cover *own = &pump->covers[first - pump->changes.rules];
    const struct cache_config *cache = first->cache;
    struct error why;
    for (const struct rule *rule = first; rule < first + cache->watch.count; rule++) {
        if (pump->kind->follows(pump->reader, rule->table, &why))
            continue;
        if (!own->has_warned)
            log_write(pump->log, LOG_LEVEL_ERROR,
                      "the feed cannot cover cache %s, whose values now last only for "
                      "max_unconfirmed: %s",
                      cache->name, why.message);
        *own = (struct cover){.has_warned = true};
        return false;
    }
    if (!own->is_covered)
        clear(pump, first, "");
    *own = (struct cover){.is_covered = true};
    return true;
}

static bool make_checkpoint(struct pump *pump, int64_t complete_ms, struct error *error)
{
    const struct changes *changes = &pump->changes;
    if (!flush(pump, error))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < changes->rule_count; i += changes->rules[i].cache->watch.count) {
        if (cover(pump, &changes->rules[i]))
            pump->fingerprints[count++] = changes->rules[i].cache->watch.fingerprint;
    }
    struct blob *made =
        checkpoint_create(pump->fingerprints, count, buffer_text(&changes->position));
    if (!made)
        return FAIL(error, "out of memory");
    blob_release(pump->checkpoint);
    pump->checkpoint = made;
    pump_report(pump, (struct lead_report){
                          .kind = LEAD_CHECKPOINT, .checkpoint = made, .complete_ms = complete_ms});
    return true;
}

/* ---- Following ---- */

static bool open_stream(struct pump *pump, struct error *error)
{
    struct text position =
        pump->stalls < MAX_STALLS ? checkpoint_position(pump->checkpoint) : TEXT("");
    bool resumed = false;
    changes_reset(&pump->changes);
    pump->marked_ms = 0;
    if (!pump->kind->open(pump->reader, position, &resumed, error))
        return false;
    for (size_t i = 0; i < pump->changes.rule_count; i++) {
        uint64_t fingerprint = pump->changes.rules[i].cache->watch.fingerprint;
        pump->covers[i].is_covered = resumed && checkpoint_covers(pump->checkpoint, fingerprint);
    }
    pump->stalls = resumed ? pump->stalls + 1 : 0;
    if (!resumed)
        pump_report(pump, (struct lead_report){.kind = LEAD_GAP});
    log_write(pump->log, !resumed && pump->checkpoint ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
              "this node reads the feed of origin %s, %s", pump->origin->name,
              resumed            ? "from its checkpoint"
              : pump->checkpoint ? "after a gap: its caches are cleared"
                                 : "from now on");
    return make_checkpoint(pump, 0, error);
}

static bool still_leads(const struct pump *pump)
{
    struct lead_role role = pump->host.role(pump->host.context, pump->origin->feed.id);
    if (role.is_leader && role.checkpoint && pump->kind->release)
        pump->kind->release(pump->reader, checkpoint_position(role.checkpoint));
    blob_release(role.checkpoint);
    return role.is_leader;
}

/* A stream that is behind its mark still saves its progress. */
static bool tick(struct pump *pump, struct error *error)
{
    if (pump->marked_ms)
        return make_checkpoint(pump, 0, error);
    pump->marked_ms = clock_now_ms();
    return pump->kind->mark(pump->reader, error);
}

static bool pass_mark(struct pump *pump, struct error *error)
{
    if (!pump->marked_ms || !pump->kind->has_passed_mark(pump->reader))
        return true;
    if (!make_checkpoint(pump, pump->marked_ms, error))
        return false;
    pump->marked_ms = 0;
    pump->has_caught_up = true;
    pump->stalls = 0;
    return true;
}

/* Reads until the stream pauses, so that a lone commit waits for nothing. */
static bool move_group(struct pump *pump, int64_t wait_ms, struct error *error)
{
    enum reader_progress progress = pump->kind->read(pump->reader, (int)MAX(wait_ms, 0), error);
    for (int64_t end_ms = clock_now_ms() + GROUP_MS;
         progress == READER_BUSY && clock_now_ms() < end_ms;)
        progress = pump->kind->read(pump->reader, 0, error);
    return progress != READER_FAILED && (!pump->changes.has_committed || flush(pump, error));
}

bool pump_run(struct pump *pump, struct error *error)
{
    pump->has_caught_up = false;
    if (!open_stream(pump, error))
        return false;
    for (int64_t tick_ms = 0;;) {
        if (clock_now_ms() >= tick_ms) {
            if (!still_leads(pump))
                return true;
            if (!tick(pump, error))
                return false;
            tick_ms = clock_now_ms() + pump->period_ms;
        }
        if (!pass_mark(pump, error) ||
            !move_group(pump, pump->marked_ms ? MARK_POLL_MS : tick_ms - clock_now_ms(), error))
            return false;
    }
}
