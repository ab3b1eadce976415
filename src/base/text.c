#include "base/text.h"

#include <stdio.h>
#include <strings.h>

bool text_is(struct text text, const char *word)
{
    return text.size == strlen(word) &&
           (text.size == 0 || strncasecmp(text.data, word, text.size) == 0);
}

bool text_is_between(struct text text, struct text head, struct text tail)
{
    return text.size >= head.size + tail.size &&
           text_equal(head, (struct text){text.data, head.size}) &&
           text_equal(tail, (struct text){text.data + text.size - tail.size, tail.size});
}

struct text text_trim_breaks(struct text text)
{
    while (text.size > 0 && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r'))
        text.size--;
    return text;
}

struct text text_trim_line(struct text line)
{
    if (text_is_between(line, TEXT("\xEF\xBB\xBF"), TEXT("")))
        line = (struct text){line.data + 3, line.size - 3};
    while (line.size > 0 && (unsigned char)line.data[0] <= ' ')
        line = (struct text){line.data + 1, line.size - 1};
    while (line.size > 0 && (unsigned char)line.data[line.size - 1] <= ' ')
        line.size--;
    return line;
}

bool text_to_integer(struct text text, int64_t *integer)
{
    bool negative = text.size > 0 && text.data[0] == '-';
    size_t first = negative ? 1 : 0;
    if (first == text.size || (text.data[first] == '0' && text.size > 1))
        return false;

    int64_t sum = 0;
    for (size_t i = first; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
    }
    *integer = sum;
    return true;
}

const char *text_show(struct text text, char shown[TEXT_SHOWN_SIZE])
{
    enum {
        SOFT_END = TEXT_SHOWN_SIZE - 16,
        HARD_END = TEXT_SHOWN_SIZE - 8
    };
    size_t size = 0, i = 0;
    for (; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        bool inside_character = (byte & 0xC0) == 0x80;
        if (size >= (inside_character ? HARD_END : SOFT_END))
            break;
        if (byte < ' ' || byte == 0x7F)
            size += (size_t)sprintf(shown + size, "\\x%02x", byte);
        else
            shown[size++] = (char)byte;
    }
    snprintf(shown + size, TEXT_SHOWN_SIZE - size, "%s", i < text.size ? "..." : "");
    return shown;
}
