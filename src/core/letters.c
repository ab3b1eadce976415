/*
 * Folds what the case-blind and accent-blind collations of MySQL and MariaDB equate (general_ci,
 * unicode_ci, unicode_520_ci, 0900_ai_ci, uca1400_ai_ci), which also covers citext, char(n) and
 * NOCASE. Unicode's own data gives most of it, and letters.inc the rest. Part of a stored format:
 * see fold.c.
 *
 * Where those collations contradict each other, following all would make distinct words one. So
 * these stay apart: U+0345 and iota (general_ci); U+0675 to U+0678 with the hamza first (uca1400);
 * a supplementary character and another, if one is a digit, a mark or has a decomposition; and a
 * supplementary character and a basic one, if it is none of these.
 */
#include "core/letters.h"

#include <stdlib.h>
#include <utf8proc.h>

enum {
    LAST_BASIC = 0xFFFF,
    REPLACEMENT = 0xFFFD,
    MOST_PIECES = 18, /* of U+FDFA, the longest decomposition */
};

/* Each character of the range folds as `text` does, or without one, as the one `shift` away. */
struct exception {
    int32_t first, last;
    const char *text;
    int32_t shift;
};

// clang-format off
#define ONE(character, text) {character, character, text, 0}
#define ALL(first, last, text) {first, last, text, 0}
#define RUN(first, last, first_target) {first, last, NULL, (first_target) - (first)}
// clang-format on

static const struct exception exceptions[] = {
#include "core/letters.inc"
};

/* Where the folded text goes. It begins at `start`. */
struct output {
    struct buffer *buffer;
    size_t start;
};

static void fold_text(struct output output, struct text text);

static int compare_exception(const void *character, const void *element)
{
    const struct exception *exception = element;
    return (*(const int32_t *)character > exception->last) -
           (*(const int32_t *)character < exception->first);
}

static bool ends_with(struct output output, char byte)
{
    return output.buffer->size > output.start &&
           output.buffer->data[output.buffer->size - 1] == byte;
}

/* ß is s to general_ci and ss to the others, so a run of s has to be one s. */
static void fold_ascii(struct output output, char byte)
{
    if (byte >= 'A' && byte <= 'Z')
        byte = (char)(byte - 'A' + 'a');
    if (byte >= ' ' && byte != 0x7F && !(byte == 's' && ends_with(output, 's')))
        buffer_append_byte(output.buffer, byte);
}

/* Accents and the like. The vowel signs and viramas of Asian scripts spell words, and stay. */
static bool is_ignorable(const utf8proc_property_t *property)
{
    int class = property->combining_class;
    bool spells = class == 0 || class == 9 || (class >= 84 && class <= 132);
    return !spells || property->ignorable || property->category == UTF8PROC_CATEGORY_CC ||
           property->category == UTF8PROC_CATEGORY_CF || property->category == UTF8PROC_CATEGORY_ME;
}

/* Unicode keeps each script's digits together, from zero up. */
static char digit_of(int32_t character)
{
    int32_t zero = character;
    while (utf8proc_category(zero - 1) == UTF8PROC_CATEGORY_ND)
        zero--;
    return (char)('0' + (character - zero) % 10);
}

/* Returns 0 if the character is all there is. Case comes second, or ᾳ would gain a full iota. */
static utf8proc_ssize_t decompose(int32_t character, int32_t pieces[MOST_PIECES])
{
    static const utf8proc_option_t steps[] = {UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT,
                                              UTF8PROC_CASEFOLD};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        utf8proc_ssize_t count =
            utf8proc_decompose_char(character, pieces, MOST_PIECES, steps[i], NULL);
        if (count > 0 && count <= MOST_PIECES && pieces[0] != character)
            return count;
    }
    return 0;
}

static void fold_character(struct output output, int32_t character)
{
    if (character < 0x80) {
        fold_ascii(output, (char)character);
        return;
    }
    const struct exception *exception = bsearch(&character, exceptions, COUNT_OF(exceptions),
                                                sizeof *exceptions, compare_exception);
    int32_t pieces[MOST_PIECES];
    utf8proc_ssize_t count = decompose(character, pieces);
    const utf8proc_property_t *property = utf8proc_get_property(character);

    if (exception && exception->text) {
        fold_text(output, text_of(exception->text));
    } else if (exception) {
        fold_character(output, character + exception->shift);
    } else if (count > 0) {
        for (utf8proc_ssize_t i = 0; i < count; i++)
            fold_character(output, pieces[i]);
    } else if (property->category == UTF8PROC_CATEGORY_ND) {
        fold_ascii(output, digit_of(character));
    } else if (!is_ignorable(property)) {
        /* To general_ci and unicode_ci, all supplementary characters are one. */
        utf8proc_uint8_t bytes[4];
        count = utf8proc_encode_char(character > LAST_BASIC ? REPLACEMENT : character, bytes);
        buffer_append(output.buffer, (struct text){(const char *)bytes, (size_t)count});
    }
}

static void fold_text(struct output output, struct text text)
{
    for (size_t i = 0; i < text.size;) {
        int32_t character;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + i,
                                                 (utf8proc_ssize_t)(text.size - i), &character);
        if (size > 0)
            fold_character(output, character);
        else
            buffer_append_byte(output.buffer, text.data[i]);
        i += (size_t)MAX(size, 1);
    }
}

void letters_fold(struct buffer *out, struct text text)
{
    struct output output = {out, out->size};
    fold_text(output, text);
    while (ends_with(output, ' '))
        out->size--;
}

bool letters_are_plain(struct text text)
{
    unsigned char previous = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte < ' ' || byte > '~' || (byte >= 'A' && byte <= 'Z') ||
            (byte == 's' && previous == 's'))
            return false;
        previous = byte;
    }
    return previous != ' ';
}
