/* repo: find the checkout that holds a directory, without running git.
 *
 * Trust: a `.git` file or link can name any directory, so it is believed only when that directory
 * vouches for the checkout. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

/* Canonical paths. All are NULL outside a repository; `dir` and `common` also when `.git` is a
 * file that is not believed. */
struct git_repo {
    const char *root;
    const char *dir;
    const char *common; /* `dir`, or what a linked worktree shares */
};

struct git_repo git_repo_find(struct arena *arena, const char *start);

/* The root of the outermost checkout of which `repo` is a submodule, or else its own. */
const char *git_repo_top(struct arena *arena, struct git_repo repo);
