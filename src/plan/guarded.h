/* guarded: what exists in the writable roots and may not be changed. For the tier with no broker,
 * which has to find such paths beforehand, and again afterwards. */
#pragma once

#include "plan/plan.h"
#include "policy/git_paths.h"

struct guarded_search {
    const struct plan *plan;
    /* Whether the first `len` bytes of `path` were there when the command started. */
    bool (*existed)(void *context, const char *path, size_t len);
    /* `decision` is NULL for a directory that could not be searched. May be called twice. */
    void (*found)(void *context, const char *path, const struct decision *decision);
    void *context;
    /* Git's configuration has been read before, and what it says now is the command's word. */
    bool is_afterwards;
    /* The first search fills these in, for those afterwards. */
    struct strings *checkouts, *bare_repositories, *local_files;
    /* Afterwards: takes each directory whose local settings file the command may have written. */
    void (*unguarded)(void *context, const char *dir);
};

void guarded_find(const struct guarded_search *search);

/* git_paths_role, with the bare repositories that the first search has found. */
enum git_role guarded_role(const struct plan *plan, const char *path);
