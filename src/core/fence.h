/* Which invalidations void a value. The origin tells, from the collations that find its rows. */
#pragma once

/* Each reaches further than the one before. The numbers are stored in Redis. */
enum fence {
    FENCE_KEY, /* those of its folded key: folding covers whatever the database equates */
    FENCE_KIN, /* those of its kin (kin.h): the collation has a language's own rules */
    FENCE_ANY, /* all: nothing is known of the collation */
};
