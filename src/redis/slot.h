/* Redis Cluster's division of keys into slots. */
#pragma once

#include "base/text.h"

enum {
    SLOT_COUNT = 16384
};

/* The slot of the key that is `prefix`, which holds no brace, and then `rest`. */
unsigned slot_of(struct text prefix, struct text rest);
