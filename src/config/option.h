/*
 * Tables of options. A row says all there is to say about an option: the loader reads by it and
 * docs/configuration.md is printed from it. The tables themselves are in schema.c.
 */
#pragma once

#include "base/unit.h"
#include "config/document.h"

struct option_row;

struct option_type {
    const char *name; /* for the reference */
    /* Stores a value, which is not NODE_NULL, in the option's field. */
    bool (*read)(struct loader *loader, const struct option_row *row, const struct node *node,
                 void *field);
};

struct option_table {
    const char *noun;              /* what it describes: "cache" */
    const struct option_row *rows; /* read in this order; the last has no name */
    /* Checks the options against each other, and fills in what derives from them. May be NULL. */
    bool (*finish)(struct loader *loader, const struct node *map, void *target);
};

struct option_row {
    const char *name;
    const struct option_type *type;
    size_t offset;
    const char *help;

    bool required;
    const char *fallback;             /* the default, as it would be typed */
    const char *shown_fallback;       /* in words, for a default that `finish` works out */
    const char *min, *max;            /* as they would be typed */
    const char *unlimited;            /* a word for no limit, such as `never` or `off` */
    const char *const *choices;       /* of an option_choice, in its enum's order, then NULL */
    const struct option_table *table; /* of an option that holds options */
};

/* The types, each with its field's type and what `unlimited` stores there. */
extern const struct option_type option_text;      /* const char * */
extern const struct option_type option_any_text;  /* const char *, which may be empty */
extern const struct option_type option_path;      /* const char *, absolute */
extern const struct option_type option_strings;   /* struct strings */
extern const struct option_type option_boolean;   /* bool */
extern const struct option_type option_choice;    /* an enum */
extern const struct option_type option_integer;   /* int64_t; left as it is */
extern const struct option_type option_duration;  /* int64_t milliseconds; TIME_NEVER */
extern const struct option_type option_size;      /* int64_t bytes; INT64_MAX */
extern const struct option_type option_rate;      /* double, a second; 0 */
extern const struct option_type option_share;     /* double; 0 */
extern const struct option_type option_addresses; /* struct addresses; none */
extern const struct option_type option_section;   /* a struct, by `table` */

/* Fills `target` from a map: each option's value or else its default, then the table's `finish`. */
bool option_read_table(struct loader *loader, const struct option_table *table,
                       const struct node *map, void *target);

/* For types of one's own. These return NULL or false after an error. */

/* One value, with the environment expanded and without the spaces around it. */
char *option_word(struct loader *loader, const struct option_row *row, const struct node *node);

/* The same, for a value that is or may be a URL. */
char *option_url_text(struct loader *loader, const struct option_row *row, const struct node *node);

/* A list's first item, or a lone value as a list of one; `*count` is how many there are. */
const struct node *option_items(const struct node *node, size_t *count);

/* Reports that a value is not what the option takes. */
bool option_refuse(struct loader *loader, const struct option_row *row, const struct node *node,
                   const char *expected);

/* Reports the cause that a parser left in the loader's error, with its place. */
bool option_blame(struct loader *loader, const struct option_row *row, const struct node *node);

/* Whether a word is the row's `unlimited`, or one that means the same. */
bool option_is_unlimited(const struct option_row *row, const char *word);
