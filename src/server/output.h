/*
 * The replies that a worker is about to send. A large value is not copied in: it is *borrowed* from
 * the memory tier, leaves a gap of its size in `bytes`, and goes to the socket from where it lies.
 * All zeros is an empty output. For the worker's thread only.
 */
#pragma once

#include "base/buffer.h"

#include <sys/uio.h>

enum {
    OUTPUT_LOAN_SIZE = 4096, /* a smaller value is cheaper to copy */
    OUTPUT_MAX_LOANS = 256,
    OUTPUT_MAX_PIECES = 2 * OUTPUT_MAX_LOANS + 1,
};

struct output {
    struct buffer bytes; /* never cut back to before a loan's end */
    size_t loan_count;
    struct loan {
        size_t offset;
        struct text text;
    } loans[OUTPUT_MAX_LOANS];
};

/* Appends `text`, which must stay where it is until output_settle. */
void output_borrow(struct output *output, struct text text);

/* Lists what is to be sent, in order, and returns how many pieces that takes. */
size_t output_list(const struct output *output, struct iovec pieces[static OUTPUT_MAX_PIECES]);

/* Ends every loan, and makes `bytes` whole from the offset `sent` on. */
void output_settle(struct output *output, size_t sent);
