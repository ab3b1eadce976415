/* Posts JSON from a thread of its own, in order, with a few retries. Its URLs are never logged. */
#pragma once

#include "base/log.h"

struct webhook;

/* NULL if it cannot start. */
struct webhook *webhook_start(const struct log *log);

/* Gives up what is unsent, at once. Accepts NULL. */
void webhook_stop(struct webhook *webhook);

/* Copies both, and never waits. With too many unsent, the message is dropped, and that is logged.
 */
void webhook_post(struct webhook *webhook, const char *url, const char *json);
