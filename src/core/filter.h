/*
 * A cache's filter of the keys that exist, and what it may say about a read.
 *
 * A key that it has not seen is a *suspect*. A few suspects are read like any key. In a *flood* of
 * them they skip Redis and wait in their own lane; or, only if the filter is *complete*, they are
 * answered nil. Complete means that it was built since the cache was last cleared or the log had a
 * gap, that the log is confirmed, that every insert is heard, and that folding covers the
 * collation.
 */
#pragma once

#include "base/metric.h"
#include "core/bloom.h"
#include "core/memory.h"
#include "core/rate.h"

enum verdict {
    VERDICT_MAY_EXIST,
    VERDICT_SUSPECT,
    VERDICT_FLOOD, /* a suspect in a flood */
    VERDICT_ABSENT,
};

struct filter {
    struct bloom *bloom; /* NULL until the first build has ended */
    bool is_current;     /* nothing has been missed since its build began */
    bool is_exact;       /* keys that the database equates fold alike */
    struct build *build; /* of the next one */
    bool has_failed;     /* the last build did, and that has been logged */
    struct list link;    /* in the core's list */
    struct timer build_timer;
    int64_t build_after_ms;
    uint64_t known_keys; /* how many the last scan found */

    struct rate suspects; /* when it runs dry, a flood begins */
    bool in_flood;
    struct timer flood_timer;
    uint64_t counted; /* suspects, as of that timer's last firing */

    struct rate shared_absences;
};

void filter_init(struct cache *cache);
void filter_free(struct cache *cache);

/* For a read that no flight is fetching yet. */
enum verdict filter_judge(struct cache *cache, const struct name *name);

/* A load has found no row. Before there is a filter, that is what tells of a flood. */
void filter_note_absence(struct cache *cache);

/* Whether Redis has room for one more remembered absence of this cache. */
bool filter_may_share_absence(struct cache *cache);

/* An invalidated key may be a new row. It goes into the filter of whichever cache it fits. */
void filter_add(struct core *core, struct text folded);

/* The filter may have missed a new row. */
void filter_doubt(struct cache *cache);

/* Ends a build now, or when what it has sent comes back. */
void filter_stop_build(struct cache *cache);

void filter_measure(struct cache *cache, struct cache_metrics *metrics);

/* ---- For builds ---- */

bool filter_may_own(const struct cache *cache, struct text folded);
void filter_install(struct cache *cache, struct bloom *bloom, bool is_exact);

/* A build has ended, well or not. */
void filter_rest(struct cache *cache, int64_t took_ms);
