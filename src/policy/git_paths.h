/* git_paths: the files through which git would run a sandboxed command's code on the host.
 *
 * They are known by name alone, at any depth, so no repository has to be found first. Only a bare
 * one has no name of its own, and the caller is asked about the directory around such a file. */
#pragma once

#include "policy/files.h"

enum git_role {
    GIT_UNRELATED,
    GIT_DOT,        /* `.git` itself: a directory, or a file that points at one */
    GIT_DATA,       /* objects, refs and the like */
    GIT_NESTED,     /* under modules/ or worktrees/, where more git directories live */
    GIT_CONFIG,     /* config and config.worktree */
    GIT_COMMONDIR,  /* points from a worktree's git directory at the shared one */
    GIT_OLD_REMOTE, /* remotes/NAME and branches/NAME, an old way to give a remote its URL */
    GIT_HOOKS,      /* the directory */
    GIT_SAMPLE,     /* hooks/NAME.sample and the notes beside it, which git never runs */
    GIT_HOOK,
};

/* Everywhere but in scratch space and caches, which the host has no reason to run git in. */
bool git_paths_guarded(const struct policy *policy, const char *path);

enum git_role git_paths_role(const struct policy *policy, const char *path, bool folds);
/* The same, and in the bare repositories that `query` knows of. */
enum git_role git_paths_role_for(const struct policy *policy, const struct write_query *query,
                                 const char *path);

/* Whether `path` belongs to the project's own repository, rather than to one nested in it. */
bool git_paths_is_own(const struct policy *policy, const char *path);

/* The built-in rule that forbids the change, or NULL. */
const struct origin *git_paths_forbid(const struct policy *policy, const struct write_query *query,
                                      const char *path);
