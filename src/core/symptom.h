/*
 * Counts what tells incidents apart and plain counters cannot: how many distinct keys were absent,
 * whether a loaded key had been held before, and readers who pile onto one fetch. Nothing here
 * changes an answer, and its memory is fixed.
 */
#pragma once

#include "core/culprits.h"

#include <stdatomic.h>

struct cache;
struct flight;

struct symptoms {
    /* Keys met in the last minute: part of a hash, and the second. The newest of a set is first. */
    _Alignas(64) _Atomic uint64_t recent[1024][4];
    /* A sample of every key ever held: for each slot, the greatest hash that has fallen in it. */
    uint32_t held[16384];
};

/* Of one flight. */
struct pile {
    uint32_t joined, counted; /* readers after the first */
    uint32_t rivals;          /* the most flights that its cache had as they joined */
    int64_t began_ms;
};

/* Whether an absent or invalid key is new to the last minute. Any thread; a race miscounts one. */
bool symptom_is_new_absence(struct symptoms *symptoms, uint64_t hash, int64_t now_ms);

void symptom_note_absence(struct cache *cache, struct text key, uint64_t hash);
void symptom_note_join(struct flight *flight);

/* A flight has a row for its readers. */
void symptom_note_row(struct flight *flight, bool is_loaded);

/* Counts the flight's readers if they have been kept waiting in a pile. Call it at any time. */
void symptom_check_pile(struct flight *flight);
