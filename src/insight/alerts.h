/*
 * Compares the history with the thresholds of `alerts`, and tells when each alert begins and ends.
 * It does no I/O and reads no clock; one thread uses it.
 *
 * An alert begins when its figure, taken over the window, is past the threshold. It ends when the
 * figure has stayed clear of the threshold, by a margin, for half a window.
 */
#pragma once

#include "base/list.h"
#include "config/config.h"
#include "insight/history.h"

struct alert {
    const char *name;
    enum metric_scope scope;
    const char *owner;
    bool is_firing;
    double value, threshold;
    const char *text; /* one sentence for a person */
};

struct alerts {
    void (*tell)(void *context, const struct alert *alert);
    void *context;
    struct list firing;
};

void alerts_init(struct alerts *alerts, void (*listener)(void *context, const struct alert *alert),
                 void *context);
void alerts_free(struct alerts *alerts);

/* Call it as each second of the history ends. */
void alerts_review(struct alerts *alerts, const struct history *history,
                   const struct alerts_config *config);
