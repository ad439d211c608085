/* dialect: how a kind of settings file is written. Claude Code's is cordon's own. The file of a
 * bare policy is in another program's, whose translator makes ordinary entries and rules of it. */
#pragma once

#include "base/err.h"

#include <jansson.h>
#include <stdbool.h>

struct entry;
struct origin;
struct settings;
struct source;

/* Adds the entries for one value or list item. Returns NULL, or what is wrong; it may still have
 * added the strictest thing that the value could mean. */
typedef const char *reader_fn(struct settings *s, struct entry entry, const json_t *value);

struct dialect {
    const char *program; /* that also reads such a file */
    const char *noun;    /* what a message calls one */
    const char *flag;    /* that names one */
    const char *empty;   /* one that sets nothing */
    const char *implied; /* the start that its keys leave out; it has no key without that start */
    unsigned lacks;      /* the flag of the keys that it does not have */
    bool is_strict;      /* a fault is fatal, and an empty list has to stay */
    bool has_variables;  /* a grant can be $NAME */
    bool (*is_top_level)(const char *name); /* NULL if every member counts */

    /* A translator has all of these, and they are called in this order. */
    void (*begin)(struct settings *s);
    const char *(*read)(struct settings *s, struct entry entry, const json_t *value,
                        reader_fn *reader);
    int (*unknown_key)(struct settings *s, const struct origin *origin, const char *word,
                       const json_t *value, struct err *err);
    int (*check_file)(struct settings *s, const struct source *source, json_t *root,
                      struct err *err);
    void (*build)(struct settings *s);
};

extern const struct dialect claude_dialect;
