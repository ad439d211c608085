/* stores: where credentials are kept. `credentials.preset: "standard"` hides these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Each list is of words with a space between them. */
struct store {
    const char *paths; /* from the home directory */
    enum store_kind {
        STORE_PRIVATE, /* nothing that a command needs */
        STORE_TOKENS,  /* a mask lets a command use them */
        STORE_SSH,     /* and for these two, an agent does */
        STORE_GNUPG,
        STORE_MIXED, /* settings among which a secret can stand: see mixed.h */
    } kind;
    const char *programs; /* optional: those that fail without it */
    const char *open;     /* optional: patterns for the names in it that hold no secret */
};

/* NULL past the last one. */
const struct store *store_at(size_t index);
/* The store that has `path`, as "~/.ssh", in its list; or NULL. */
const struct store *store_named(const char *path);

/* Whether a directory of this name, at the top of a store or in another such, is a profile, holds
 * tokens, or is on the way to one that is or does. */
bool store_keeps_secrets_in(const char *name);

/* A variable that moves `path` and what is below it. The usual place stays hidden too. */
struct store_move {
    const char *variable, *path;
    const char *below; /* what is added to the variable's value */
};

const struct store_move *store_move_at(size_t index);

/* The files that the host obeys when you log in, from the home directory. NULL past the last. */
const char *store_startup_file(size_t index);
