#include "server/output.h"

void output_borrow(struct output *output, struct text text)
{
    struct buffer *bytes = &output->bytes;
    if (output->loan_count == OUTPUT_MAX_LOANS) {
        buffer_append(bytes, text);
    } else if (buffer_reserve(bytes, text.size)) {
        output->loans[output->loan_count++] = (struct loan){bytes->size, text};
        bytes->size += text.size;
    }
}

size_t output_list(const struct output *output, struct iovec pieces[static OUTPUT_MAX_PIECES])
{
    size_t count = 0, offset = 0;
    for (const struct loan *loan = output->loans; loan < output->loans + output->loan_count;
         loan++) {
        pieces[count++] = (struct iovec){output->bytes.data + offset, loan->offset - offset};
        pieces[count++] = (struct iovec){(char *)loan->text.data, loan->text.size};
        offset = loan->offset + loan->text.size;
    }
    pieces[count++] = (struct iovec){output->bytes.data + offset, output->bytes.size - offset};
    return count;
}

void output_settle(struct output *output, size_t sent)
{
    for (const struct loan *loan = output->loans; loan < output->loans + output->loan_count;
         loan++) {
        if (loan->offset + loan->text.size > sent)
            memcpy(output->bytes.data + loan->offset, loan->text.data, loan->text.size);
    }
    output->loan_count = 0;
}
