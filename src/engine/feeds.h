/* The feeds of one configuration. A feed that a reload leaves as it was belongs to both. */
#pragma once

#include "feed/feed.h"

struct feeds;

/* New feeds wait to be woken. `running` may be NULL. */
struct feeds *feeds_open(struct config *config, const struct feeds *running,
                         const struct feed_host *host, const struct log *log, struct error *error);

/* These accept NULL. */
void feeds_wake(const struct feeds *feeds);
void feeds_close(struct feeds *feeds);
