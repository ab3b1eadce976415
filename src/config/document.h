/* A YAML file as a tree, with aliases and merge keys resolved, in the loader's scratch arena. */
#pragma once

#include "config/loader.h"

enum node_kind {
    NODE_NULL,
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP
};

struct node {
    enum node_kind kind;
    int line;
    const char *name;          /* in a map */
    const char *text;          /* as typed, so with ${NAME} still in it */
    struct node *first, *next; /* the children, and the next sibling */
    size_t count;
    size_t weight;    /* about the bytes that it would take with its aliases written out */
    bool is_plain;    /* text without quotes */
    bool is_template; /* a map or list that an alias refers to */
};

#define NODE_EACH(child, parent) \
    for (const struct node *child = (parent)->first; child; child = child->next)

/* Returns NULL after an error. */
const struct node *document_parse(struct loader *loader, struct text yaml);

/* A map's entry, or NULL. */
const struct node *node_find(const struct node *map, const char *name);

/* The line of a map's entry, or else of the map. */
int node_line(const struct node *map, const char *name);

/* An entry's name for a message, cut where a mistyped line may go on with a secret. */
const char *node_show_name(const struct node *node, char shown[TEXT_SHOWN_SIZE]);
#define NODE_SHOW_NAME(node) node_show_name(node, (char[TEXT_SHOWN_SIZE]){0})
