/* The latest keys that showed a symptom in one cache, so that a diagnosis can name them. */
#pragma once

#include "base/text.h"

enum symptom {
    SYMPTOM_ABSENT,
    SYMPTOM_RELOADED,
    SYMPTOM_PILED,
    SYMPTOM_COUNT
};

struct culprit {
    int64_t seen_ms; /* 0 for an empty place */
    size_t size;
    char key[TEXT_SHOWN_SIZE]; /* as much as is ever shown */
};

struct culprits {
    struct culprit keys[5];
    size_t next;
};
