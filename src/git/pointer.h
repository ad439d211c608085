/* pointer: the one-line files by which git finds a checkout's directories. */
#pragma once

#include "policy/files.h"

/* Where the file `name` in the canonical `dir` points, after `prefix`. NULL if it does not. */
const char *git_pointer_read(struct arena *arena, const char *dir, const char *name,
                             const char *prefix);

/* What the directory is now, by its `.git`. For write_query.checkout; `context` is unused. */
enum checkout git_pointer_checkout(void *context, const char *path, size_t len);
/* Whether it has what git looks for in a bare repository. For write_query.is_bare. */
bool git_pointer_is_bare(void *context, const char *path, size_t len);

struct git_dirs {
    const char *own;    /* NULL if there is no `.git` */
    const char *common; /* the same, or what a linked worktree shares */
};

/* Adds the second to the first, which may be NULL. */
struct git_dirs git_pointer_dirs(struct arena *arena, const char *own);

/* The directories that git would use for the checkout at `root`, whoever wrote the files. */
struct git_dirs git_pointer_follow(struct arena *arena, const char *root);
