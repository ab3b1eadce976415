#include "config/slip.h"

#include <utf8proc.h>

static const char *const curly_quotes[] = {"\u2018", "\u2019", "\u201a", "\u201c",
                                           "\u201d", "\u201e", "\u00ab", NULL};
static const char *const wide_commas[] = {"\uff0c", "\u3001", NULL};
static const char *const wide_key_signs[] = {"\uff1a", "\uff5b", "\uff5d", NULL};

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool begins_with_any(const char *text, const char *const *starts)
{
    while (*starts && !begins_with(text, *starts))
        starts++;
    return *starts;
}

static bool holds_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

static bool refuse_curly_quote(struct loader *loader, int line)
{
    return REFUSE(loader, line, "a value begins with a curly quote; type a straight one, ' or \"");
}

static bool check_line(struct loader *loader, int line, const char *text)
{
    text += strspn(text, " ");
    const char *after_name = text + strspn(text, "abcdefghijklmnopqrstuvwxyz_");
    const char *gap = *after_name == ':' ? after_name + 1 : text;
    if (begins_with(gap, "\u00a0") || begins_with(gap, "\u3000"))
        return REFUSE(loader, line,
                      "this line has a full-width or no-break space; type a plain one");
    if (after_name > text && begins_with(after_name, "\uff1a"))
        return REFUSE(loader, line, "this line has a full-width colon; type : and a space");
    return gap == text || !begins_with_any(gap + strspn(gap, " "), curly_quotes) ||
           refuse_curly_quote(loader, line);
}

bool slip_check_lines(struct loader *loader, const char *yaml)
{
    for (int line = 1; yaml; line++) {
        if (!check_line(loader, line, yaml))
            return false;
        yaml = strchr(yaml, '\n');
        yaml = yaml ? yaml + 1 : NULL;
    }
    return true;
}

/* One that has no width, or a space at either end; else 0. */
static utf8proc_int32_t find_invisible(const char *text)
{
    utf8proc_int32_t character;
    utf8proc_ssize_t size;
    for (const char *at = text;
         *at && (size = utf8proc_iterate((const utf8proc_uint8_t *)at, -1, &character)) > 0;
         at += size) {
        utf8proc_category_t category = utf8proc_category(character);
        if (category == UTF8PROC_CATEGORY_CF ||
            (category == UTF8PROC_CATEGORY_ZS && (at == text || !at[size])))
            return character;
    }
    return 0;
}

bool slip_check_scalar(struct loader *loader, const struct node *node, bool is_folded)
{
    if (is_folded &&
        (strstr(node->text, " --") || begins_with(node->text, "--") || strstr(node->text, " # ")))
        return REFUSE(loader, node->line,
                      "YAML joins this value's lines, so an SQL comment would hide those after it; "
                      "begin the value with |");
    if (!node->is_plain)
        return true;
    if (begins_with_any(node->text, curly_quotes))
        return refuse_curly_quote(loader, node->line);
    utf8proc_int32_t invisible = find_invisible(node->text);
    return !invisible ||
           REFUSE(loader, node->line,
                  "this line has an invisible character, U+%04X; remove it, or quote the value",
                  (unsigned)invisible);
}

bool slip_check_text(struct loader *loader, const char *name, const struct node *node)
{
    if (!node->is_plain ||
        !(text_is(text_of(node->text), "none") || text_is(text_of(node->text), "off")))
        return true;
    return REFUSE(loader, node->line,
                  "to have no %s, leave the option out; to mean this word, put it in quotes", name);
}

bool slip_check_list(struct loader *loader, const char *name, const struct node *node)
{
    if (node->is_plain && (strpbrk(node->text, ", ") || holds_any(node->text, wide_commas)))
        return REFUSE(loader, node->line,
                      "write %s as a list, [a, b]; or put its only item in quotes", name);
    NODE_EACH(item, node)
    if (item->is_plain && holds_any(item->text, wide_commas))
        return REFUSE(loader, item->line, "%s has a full-width comma; type a plain one", name);
    return true;
}

bool slip_check_key(struct loader *loader, const struct node *node)
{
    if (!node->is_plain)
        return true;
    if (holds_any(node->text, wide_key_signs))
        return REFUSE(loader, node->line,
                      "key has a full-width colon or brace; if it is meant, put the key in quotes");
    return !strpbrk(node->text, strchr(node->text, '{') ? "*" : "*<%$") ||
           REFUSE(loader, node->line,
                  "a key's placeholder is written {id}; if * < %% or $ is meant, put the key in "
                  "quotes");
}
