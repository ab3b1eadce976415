/*
 * A feed's checkpoint says that, for the caches that it *covers*, every change before its position
 * has been invalidated in the whole fleet. Redis holds it as opaque bytes: a version, a count, that
 * many fingerprints of `watch`, and the reader's position. Pure functions; NULL is no checkpoint.
 */
#pragma once

#include "base/blob.h"

/* NULL when memory runs out. */
struct blob *checkpoint_create(const uint64_t *fingerprints, size_t count, struct text position);

/* One that is damaged, or of another version, covers nothing and has no position. */
bool checkpoint_covers(const struct blob *checkpoint, uint64_t fingerprint);
struct text checkpoint_position(const struct blob *checkpoint);
