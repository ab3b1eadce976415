/* Asks the insight's thread for a report on a client's behalf. For the client's worker only. */
#pragma once

#include "insight/insight.h"
#include "server/task.h"

enum {
    ASKING_MAX_WORDS = 8,
    ASKING_MAX_SIZE = 4096,
};

struct asking {
    struct task task;
    struct insight_question question;
    char *json; /* or NULL, with the question's error */
    struct text words[ASKING_MAX_WORDS];
    char bytes[];
};

/* Fails if the words are too many or too long, or memory runs out. */
bool asking_begin(struct client *client, struct replies *replies, const struct text *words,
                  size_t count, void (*write)(struct task *task, struct buffer *out),
                  struct error *error);
