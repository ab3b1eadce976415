/* An intrusive circular list. A link that is in no list points at itself. */
#pragma once

#include "base/macro.h"

#include <stdbool.h>

struct list {
    struct list *next, *previous;
};

static inline void list_init(struct list *list)
{
    list->next = list->previous = list;
}

static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *list, struct list *link)
{
    *link = (struct list){list, list->previous};
    list->previous->next = link;
    list->previous = link;
}

static inline void list_prepend(struct list *list, struct list *link)
{
    list_append(list->next, link);
}

static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Moves everything in `from` to the end of `list`. */
static inline void list_splice(struct list *list, struct list *from)
{
    if (list_is_empty(from))
        return;
    from->next->previous = list->previous;
    from->previous->next = list;
    list->previous->next = from->next;
    list->previous = from->previous;
    list_init(from);
}

static inline void *list_owner(const struct list *list, struct list *link, size_t offset)
{
    return link == list ? NULL : (char *)link - offset;
}

/* The first item, or NULL. */
#define LIST_FRONT(list, type, member) \
    ((type *)list_owner(list, (list)->next, offsetof(type, member)))

/* Visits each item. The body may remove or free that item, but no other. */
#define LIST_EACH(item, list, type, member)                                                 \
    for (type *item = LIST_FRONT(list, type, member), *item##_next = NULL;                  \
         item &&                                                                            \
         (item##_next = list_owner(list, item->member.next, offsetof(type, member)), true); \
         item = item##_next)
