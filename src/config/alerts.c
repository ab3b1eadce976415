/* The types of option that only `alerts` has. */
#include "config/schema.h"
#include "config/url.h"

/* A webhook's path is often its password, so no error quotes any of it. */
static bool read_webhook(struct loader *loader, const struct option_row *row,
                         const struct node *node, void *field)
{
    const char *text = option_url_text(loader, row, node);
    if (!text || option_is_unlimited(row, text))
        return text;
    struct url url = {0};
    if (!url_parse(&loader->scratch, text, &url, loader->error) || url.hosts.count != 1 ||
        (strcmp(url.scheme, "http") != 0 && strcmp(url.scheme, "https") != 0))
        return REFUSE(loader, node->line, "%s must be an http:// or https:// URL", row->name);
    struct buffer strict = {0};
    url_write_strictly(&strict, text, &url);
    const char **webhook = field;
    *webhook = strict.failed ? NULL : arena_copy(loader->arena, buffer_text(&strict));
    buffer_free(&strict);
    return loader_has(loader, *webhook);
}

/* The reader of shares takes any locale and spelling of a number, so it reads this one too. */
static bool read_ratio(struct loader *loader, const struct option_row *row, const struct node *node,
                       void *field)
{
    const char *word = option_word(loader, row, node);
    if (!word || option_is_unlimited(row, word))
        return word;
    double *ratio = field;
    const char *share = arena_printf(&loader->scratch, "%s%%", word);
    if (!loader_has(loader, share))
        return false;
    return (unit_parse(UNIT_SHARE, share, ratio) && (*ratio *= 100) > 1) ||
           option_refuse(loader, row, node, "a number above 1, such as 1.5, or off");
}

const struct option_type alerts_webhook_type = {"URL", read_webhook};
const struct option_type alerts_ratio_type = {"number above 1", read_ratio};
