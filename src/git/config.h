/* config: read a git configuration file the way git does.
 *
 * Trust: runs outside the sandbox on bytes chosen by the sandboxed command. Does no I/O, and
 * follows no include. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "policy/flaw.h"

struct git_entry {
    const char *key;   /* "section.name" or "section.Subsection.name", as git lists it */
    const char *value; /* NULL if there is no `=`, which git takes for true */
};

struct git_config VEC(struct git_entry);

/* Appends the entries. After a flaw, `out` has those that git would have read. */
struct flaw git_config_parse(struct arena *arena, const struct buf *text, struct git_config *out);

/* `pattern` is a key in lower case, with `*` for any subsection: "remote.*.url". */
bool git_key_matches(const char *key, const char *pattern);

/* Whether the value names a file to include, on a condition or not. */
bool git_entry_includes(const struct git_entry *entry);
