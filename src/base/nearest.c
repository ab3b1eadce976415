#include "base/nearest.h"

#include "base/macro.h"

#include <ctype.h>
#include <string.h>

enum {
    COMPARED_SIZE = 48
};

/* The letters that two names do not have in common, in thousandths of all their letters. */
static size_t distance_between(const char *a, const char *b)
{
    size_t a_size = strnlen(a, COMPARED_SIZE), b_size = strnlen(b, COMPARED_SIZE);
    size_t common[COMPARED_SIZE + 1] = {0};
    for (size_t i = 0; i < a_size; i++) {
        size_t diagonal = 0;
        for (size_t j = 0; j < b_size; j++) {
            size_t above = common[j + 1];
            int same = tolower((unsigned char)a[i]) == tolower((unsigned char)b[j]);
            common[j + 1] = same ? diagonal + 1 : MAX(above, common[j]);
            diagonal = above;
        }
    }
    size_t total = a_size + b_size;
    return 1000 * (total - 2 * common[b_size]) / (total + 1);
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    size_t distance = distance_between(nearest->typed, name);
    if (!nearest->name || distance < nearest->distance) {
        nearest->name = name;
        nearest->distance = distance;
    }
}
