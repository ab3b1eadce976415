/*
 * The incidents of one cache. A burst would drown in a minute's sums, so floods are looked for in
 * every span of a few lengths. docs/monitoring.md states the rules; keep the two alike.
 */
#include "insight/diagnosis.h"

#include <inttypes.h>

enum {
    MINUTE = HISTORY_DETAIL_SECONDS + 1,
    MANY_KEYS = 100,
    WAVE_KEYS = 50,
    FLOOD_KEYS_A_SECOND = 1000,
    FEW_KEYS = 32,
    PILE_READS = 19, /* for each key, besides its first reader's */
    GREAT_PILE_READS = 200,
    MIN_READS = 1000, /* to judge a hit ratio by */
    FILLING_MS = 300000,
};

struct subject {
    const struct history *history;
    const struct series *series;
    const struct cache_config *config;
    struct cache_metrics minute;
    struct node_metrics node_minute;
    uint64_t writes[MINUTE], evictions[MINUTE]; /* by age */
    struct findings *incidents;
};

struct span {
    size_t age, seconds;
    struct cache_metrics sum;
};

typedef uint64_t span_judge(const struct subject *subject, const struct span *span);

/* The span with the highest score, the shortest of equals; or one of no seconds if all score 0. */
static struct span worst_span(const struct subject *subject, span_judge *judge)
{
    static const size_t lengths[] = {1, 2, 10, MINUTE};
    struct span worst = {0};
    uint64_t highest = 0;
    for (const size_t *length = lengths; length < lengths + COUNT_OF(lengths); length++) {
        for (size_t age = 0; age + *length <= MINUTE; age++) {
            struct span span = {age, *length, series_sum(subject->series, age, *length).cache};
            uint64_t score = judge(subject, &span);
            if (score > highest) {
                highest = score;
                worst = span;
            }
        }
    }
    return worst;
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? MIN(100 * (double)part / (double)whole, 100) : 0;
}

static void add(const struct subject *subject, const char *kind, const char *evidence,
                const char *remedy)
{
    findings_add(subject->incidents, (struct finding){kind, subject->series, evidence, remedy});
}

/* ---- Penetration ---- */

static uint64_t absent_reads(const struct cache_metrics *sum)
{
    return MAX(sum->absent_keys, sum->absent_loads + sum->filter_answers + sum->invalid_keys);
}

static uint64_t judge_absences(const struct subject *subject, const struct span *span)
{
    (void)subject;
    const struct cache_metrics *sum = &span->sum;
    bool is_flood = sum->absent_keys >= FLOOD_KEYS_A_SECOND * MIN(span->seconds - 1, 10) &&
                    sum->absent_keys >= FLOOD_KEYS_A_SECOND &&
                    sum->absent_keys >= sum->first_loads + sum->reloads;
    bool is_much = percent(absent_reads(sum), cache_reads(sum)) >= 10;
    return sum->absent_keys >= MANY_KEYS && (is_flood || is_much) ? sum->absent_keys : 0;
}

static const char *penetration_remedy(const struct subject *subject,
                                      const struct cache_metrics *sum)
{
    const struct filter_config *filter = &subject->config->filter;
    if (sum->invalid_keys * 2 > absent_reads(sum))
        return "Invalid keys never reach the origin. Find the client that sends them, and slow it "
               "with client_rate.";
    if (subject->series->latest.cache.filter_complete)
        return "The filter answers these from memory. To slow the client itself, set client_rate.";
    if (!filter->source)
        return "Give the cache a filter with keys, a query that lists them. Bound the key with "
               "params, and the loads with rate.";
    return "Let the filter answer nil: set filter: on with feed: true on the origin, or filter: "
           "trusted if every insert is followed by DEL. Bound the key with params.";
}

static bool find_penetration(const struct subject *subject)
{
    if (subject->minute.absent_keys < MANY_KEYS)
        return false;
    struct span span = worst_span(subject, judge_absences);
    const struct cache_metrics *sum = &span.sum;
    if (span.seconds)
        add(subject, "penetration",
            PHRASE("%" PRIu64 " distinct keys that do not exist were asked for within %zu s, in "
                   "%.0f%% of the reads. %" PRIu64
                   " reached the origin, the filter answered %" PRIu64 ", and %" PRIu64
                   " were invalid.",
                   sum->absent_keys, span.seconds, percent(absent_reads(sum), cache_reads(sum)),
                   sum->absent_loads, sum->filter_answers, sum->invalid_keys),
            penetration_remedy(subject, sum));
    return span.seconds;
}

/* ---- Avalanche ---- */

static uint64_t sum_of(const uint64_t by_age[MINUTE], size_t age, size_t seconds)
{
    uint64_t sum = 0;
    for (size_t i = age; i < MIN(age + seconds, MINUTE); i++)
        sum += by_age[i];
    return sum;
}

/* Whether writes, at that pace and no later, could have caused the span's reloads. */
static bool is_written(const struct subject *subject, const struct span *span)
{
    for (size_t age = span->age; age < MINUTE; age++)
        if (sum_of(subject->writes, age, span->seconds + 1) * 2 >= span->sum.reloaded_keys)
            return true;
    return false;
}

static bool was_cleared(const struct subject *subject)
{
    return subject->minute.clears > 0 || subject->node_minute.log_gaps > 0;
}

/* Whether reloads were rare just before the span and just after it. */
static bool is_spike(const struct subject *subject, const struct span *span)
{
    struct cache_metrics before = series_sum(subject->series, span->age + span->seconds, 1).cache;
    struct cache_metrics after = {0};
    if (span->age > 0)
        after = series_sum(subject->series, span->age - 1, 1).cache;
    /* Until it is over it may be the start of steady expiry, unless nothing spreads expiry out. */
    bool is_over = span->age > 1 || cache_reads(&after) * 4 >= cache_reads(&span->sum);
    return span->seconds <= 2 && (is_over || subject->config->jitter == 0) &&
           span->sum.reloaded_keys >= MAX((before.reloads + after.reloads) * 10, MANY_KEYS);
}

/* Keys that were held and have gone together. Steady writes and eviction also cause reloads. */
static uint64_t judge_reloads(const struct subject *subject, const struct span *span)
{
    uint64_t keys = span->sum.reloaded_keys;
    double share = percent(span->sum.reloads, cache_reads(&span->sum));
    if (keys < WAVE_KEYS || was_cleared(subject))
        return keys >= WAVE_KEYS ? keys : 0;
    if (sum_of(subject->evictions, span->age, span->seconds + 1) * 2 >= span->sum.reloads)
        return 0;
    if (is_written(subject, span))
        return keys >= MANY_KEYS && percent(keys, cache_reads(&span->sum)) >= 30 ? keys : 0;
    return share >= 15 || is_spike(subject, span) ? keys : 0;
}

/* A cache that was hitting well before this minute is past its first filling. */
static bool was_warm(const struct subject *subject)
{
    const struct cache_metrics *total = &subject->series->latest.cache, *minute = &subject->minute;
    uint64_t reads = cache_reads(total) - MIN(cache_reads(minute), cache_reads(total));
    uint64_t hits = cache_hits(total) - MIN(cache_hits(minute), cache_hits(total));
    return reads >= MIN_READS && percent(hits, reads) >= 80;
}

static uint64_t judge_first_loads(const struct subject *subject, const struct span *span)
{
    (void)subject;
    uint64_t keys = span->sum.first_loads;
    return keys >= MIN_READS && percent(keys, cache_reads(&span->sum)) >= 50 ? keys : 0;
}

static void add_avalanche(const struct subject *subject, const struct span *span, uint64_t keys,
                          const char *cause, const char *remedy)
{
    add(subject, "avalanche",
        PHRASE("%" PRIu64 " existing keys were missed and loaded within %zu s, in %.0f%% of the "
               "reads. %s",
               keys, span->seconds, percent(keys, cache_reads(&span->sum)), cause),
        remedy);
}

static bool find_avalanche(const struct subject *subject)
{
    const char *pace =
        "Set the origin's rate or fleet_rate to what it can bear, and load keys ahead "
        "of their readers with seawall warm or pin.";
    struct span span = {0};
    if (subject->minute.reloaded_keys >= WAVE_KEYS)
        span = worst_span(subject, judge_reloads);
    uint64_t keys = span.sum.reloaded_keys;
    if (!span.seconds) {
        if (subject->minute.first_loads >= MIN_READS && was_warm(subject))
            span = worst_span(subject, judge_first_loads);
        if (span.seconds)
            add_avalanche(subject, &span, span.sum.first_loads,
                          "They had not been asked for before.", pace);
    } else if (was_cleared(subject)) {
        add_avalanche(subject, &span, keys, "The cache had been cleared.", pace);
    } else if (is_written(subject, &span)) {
        add_avalanche(subject, &span, keys, "They had been invalidated together.", pace);
    } else {
        add_avalanche(
            subject, &span, keys, "They had expired together.",
            "Raise jitter, keep refresh on, and set the origin's rate to what it can bear.");
    }
    return span.seconds;
}

/* ---- Breakdown ---- */

/* An avalanche has piles of its own. */
static bool find_breakdown(const struct subject *subject, bool is_avalanche)
{
    uint64_t reads = subject->minute.piled_reads, keys = MAX(subject->minute.piled_keys, 1);
    bool are_few = keys <= (is_avalanche ? 1 : FEW_KEYS);
    if (reads < keys * (are_few ? PILE_READS : GREAT_PILE_READS))
        return false;
    add(subject, "breakdown",
        PHRASE("%" PRIu64 " readers piled onto %" PRIu64 " missing key%s, and waited for loads "
               "that were already under way.",
               reads, keys, keys == 1 ? "" : "s"),
        "Set pin: hot, or pin these keys, so that they are reloaded before a reader misses them. "
        "Keep refresh on.");
    return true;
}

/* ---- The rest ---- */

static void find_poor_hits(const struct subject *subject)
{
    const struct cache_metrics *minute = &subject->minute;
    uint64_t reads = cache_reads(minute);
    bool is_filled = subject->history->sampled_ms - subject->history->started_ms >= FILLING_MS;
    /* While the cache fills, only the loads that it should have spared count against it. */
    double misses = percent(is_filled ? reads - cache_hits(minute) : minute->reloads, reads);
    if (reads < MIN_READS || subject->series->latest.cache.cache_breaker_open ||
        minute->unavailable_reads * 10 > reads)
        return;
    if (subject->node_minute.memory_evictions * 2 >= minute->reloads &&
        percent(minute->reloads, reads) >= 10)
        add(subject, "eviction",
            PHRASE("The memory tier evicted %" PRIu64 " entries, and %.0f%% of the reads loaded a "
                   "row again.",
                   subject->node_minute.memory_evictions, percent(minute->reloads, reads)),
            "Raise memory; seawall plan forecasts the hit ratio at each size.");
    if (misses > 20)
        add(subject, "low_hit_ratio",
            PHRASE("%.0f%% of %" PRIu64 " reads were answered without the origin. %" PRIu64
                   " rows were loaded again, and %" PRIu64 " keys invalidated.",
                   percent(cache_hits(minute), reads), reads, minute->reloads,
                   minute->invalidations),
            "Raise ttl or memory. If writes are the cause, shorten the origin's double_delete, or "
            "narrow watch to the columns that matter.");
}

static void find_contention(const struct subject *subject)
{
    const struct cache_metrics *minute = &subject->minute;
    uint64_t clashes = minute->lease_waits + minute->refused_fills;
    /* Nodes that fill a cold cache together wait for each other once for each key. */
    if (clashes >= MANY_KEYS && percent(clashes, minute->misses) >= 20 &&
        percent(clashes, cache_reads(minute)) >= 1 &&
        (minute->reloads > minute->first_loads || minute->refused_fills >= MANY_KEYS))
        add(subject, "lease_contention",
            PHRASE("%" PRIu64 " fetches waited for another node's load, and Redis refused %" PRIu64
                   " loads that a write had overtaken, in %" PRIu64 " misses.",
                   minute->lease_waits, minute->refused_fills, minute->misses),
            "Set pin: hot, keep refresh on, and make the query faster. Cache columns that are "
            "written all the time apart from the rest.");
}

void diagnose_cache(const struct history *history, const struct series *series,
                    const struct cache_config *config, struct findings *incidents)
{
    const struct series *node = history_find(history, METRIC_NODE, "");
    struct subject subject = {.history = history,
                              .series = series,
                              .config = config,
                              .minute = series_minute(series).cache,
                              .incidents = incidents};
    if (node)
        subject.node_minute = series_minute(node).node;
    for (size_t age = 0; age < MINUTE; age++) {
        const union figures *own = series->seconds[age], *all = node ? node->seconds[age] : NULL;
        /* Other nodes' invalidations are not counted by cache, so any may be this one's. */
        subject.writes[age] =
            MAX(own ? own->cache.invalidations : 0, all ? all->node.log_records : 0);
        subject.evictions[age] = all ? all->node.memory_evictions : 0;
    }

    bool is_penetration = find_penetration(&subject), is_avalanche = find_avalanche(&subject);
    /* Each of the three lowers the hit ratio and makes nodes contend, which is then no news. */
    if (!find_breakdown(&subject, is_avalanche) && !is_penetration && !is_avalanche) {
        find_poor_hits(&subject);
        find_contention(&subject);
    }
    if (subject.minute.audit_mismatches > 0)
        add(&subject, "audit_mismatch",
            PHRASE("%" PRIu64 " of %" PRIu64 " audited values differed from the origin's.",
                   subject.minute.audit_mismatches, subject.minute.audits),
            "Something writes without a DEL; the log names the keys. Send DEL after each commit, "
            "or "
            "set feed: true on the origin and watch every table that the value depends on.");
}
