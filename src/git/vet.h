/* vet: is this change to one of git's control files harmless to the host?
 *
 * Trust: the new bytes are the sandboxed command's. Does no I/O. */
#pragma once

#include "git/config.h"

enum {
    GIT_VET_MAX = 1 << 20 /* bytes in a file that can be vetted */
};

struct git_change {
    const struct buf *before, *after;
    bool is_gitmodules;
    /* Filled in: the paths that new entries name. Whether they are safe depends on the disk. */
    struct strings worktrees; /* core.worktree */
    struct strings push_dirs; /* see git_url_push_dirs */
};

/* Passes if the two files differ only in entries that can neither run a program nor redirect git.
 * Otherwise the flaw names the first key that could. */
struct flaw git_vet_config(struct arena *arena, struct git_change *change);

/* Whether `git config KEY VALUE` is as harmless, or with no `value` the key's removal. Whether a
 * remote on this machine is safe is left to the caller. */
bool git_vet_setting(struct arena *arena, const char *typed_key, const char *value);

/* The path in a `.git` file, or NULL unless it is one plain line with `..` only at the start. */
const char *git_vet_pointer(struct arena *arena, const struct buf *text);
