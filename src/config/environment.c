#include "config/environment.h"

#include "base/buffer.h"

#include <stdlib.h>

static const char name_bytes[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

/* Reads the reference that `*at` points to, and moves past it. */
static bool look_up(struct loader *loader, int line, const char **at, struct text *value)
{
    struct text name = {*at + 2, strspn(*at + 2, name_bytes)};
    const char *after = name.data + name.size;
    bool has_default = strncmp(after, ":-", 2) == 0;
    const char *close = has_default ? strchr(after, '}') : after;
    if (name.size == 0 || !close || *close != '}')
        return REFUSE(loader, line, "${ must begin ${NAME} or ${NAME:-DEFAULT}; write $${ for ${");
    *at = close + 1;

    const char *variable = arena_copy(&loader->scratch, name);
    if (!loader_has(loader, variable))
        return false;
    const char *found = getenv(variable);
    /* A secret that was made by `echo`, or read from a file with CRLF, ends with a line break. */
    *value = text_trim_breaks(text_of(found ? found : ""));
    if (has_default && value->size == 0)
        *value = (struct text){after + 2, (size_t)(close - after - 2)};
    else if (!found)
        return REFUSE(loader, line, "the environment variable %s is not set", TEXT_SHOW(name));
    return true;
}

/* Whether a value, or a URL's password or last word, is a shell's $NAME or Kubernetes's $(NAME). */
static bool has_bare_variable(const char *text)
{
    for (const char *at = text; (at = strchr(at, '$')); at++) {
        const char *name = at + 1 + (at[1] == '(');
        const char *end = name + strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        bool is_name = end - name > 1 && *name >= 'A';
        end += at[1] == '(' && *end == ')';
        if (is_name && (at == text || strchr(":= ", at[-1])) && (!*end || strchr("@&", *end)))
            return true;
    }
    return false;
}

static bool is_inside_url_part(struct text before, const char *after)
{
    return memmem(before.data, before.size, "://", 3) &&
           (strchr(after, '@') || before.data[before.size - 1] == '=');
}

static void append_escaped(struct buffer *out, struct text value)
{
    for (size_t i = 0; i < value.size; i++) {
        if (strchr("%@/?&=# ", value.data[i]))
            buffer_printf(out, "%%%02X", value.data[i]);
        else
            buffer_append_byte(out, value.data[i]);
    }
}

char *environment_expand(struct loader *loader, const struct node *node, bool is_url)
{
    if (has_bare_variable(node->text)) {
        loader_report(loader, node->line,
                      "write a variable as ${NAME}; a value that only looks like $NAME must come "
                      "from one");
        return NULL;
    }
    struct buffer out = {0};
    char *expanded = NULL;
    for (const char *at = node->text; *at;) {
        struct text value;
        if (strncmp(at, "$${", 3) == 0) {
            buffer_append(&out, TEXT("${"));
            at += 3;
        } else if (strncmp(at, "${", 2) != 0) {
            buffer_append_byte(&out, *at++);
        } else if (!look_up(loader, node->line, &at, &value)) {
            goto done;
        } else if (is_url && is_inside_url_part(buffer_text(&out), at)) {
            append_escaped(&out, value);
        } else {
            buffer_append(&out, value);
        }
    }
    expanded = out.failed ? NULL : arena_copy(loader->arena, buffer_text(&out));
    loader_has(loader, expanded);
done:
    buffer_free(&out);
    return expanded;
}
