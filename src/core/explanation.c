/* A field is its name, a NUL, `t` or `n`, its text or digits, and a NUL. */
#include "core/explanation.h"

#include <stdlib.h>

void explanation_add_text(struct buffer *fields, const char *name, const char *text)
{
    buffer_printf(fields, "%s%ct%s%c", name, 0, text, 0);
}

void explanation_add_number(struct buffer *fields, const char *name, int64_t number)
{
    buffer_printf(fields, "%s%cn%lld%c", name, 0, (long long)number, 0);
}

bool explanation_next(struct text *fields, struct explanation_field *field)
{
    if (fields->size == 0)
        return false;
    const char *value = strchr(fields->data, '\0') + 1, *end = strchr(value, '\0') + 1;
    *field = (struct explanation_field){fields->data, value + 1, 0};
    if (*value == 'n')
        *field = (struct explanation_field){fields->data, NULL, strtoll(value + 1, NULL, 10)};
    *fields = (struct text){end, fields->size - (size_t)(end - fields->data)};
    return true;
}
