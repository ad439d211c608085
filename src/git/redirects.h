/* redirects: the hooks and configuration files that git finds by a setting, not by their name.
 *
 * Nothing is read until the first question, and each directory is looked at once.
 * Trust: a sandboxed command cannot write the keys followed here, but it can make repositories. */
#pragma once

#include "git/config.h"
#include "policy/policy.h"

/* Set `policy`, perhaps the next three, and zero the rest. */
struct git_redirects {
    const struct policy *policy;
    const struct git_redirects *earlier; /* what was read before the sandbox hid any file */
    /* As in write_query. Without it, the disk says which repositories are bare. */
    bool (*is_bare)(void *context, const char *path, size_t len);
    void *context;
    struct arena arena;
    bool loaded;
    bool user_has_lfs; /* the user's or the system's configuration runs git-lfs */
    struct path_rules rules;
    struct strings shared_hooks; /* relative hooksPath values that hold in every repository */
    struct {
        const char **slots;
        size_t len, cap;
    } seen; /* the directories that have been looked at */
};

/* The rules for write_query.also_denied: those of the system, the user, the project's repository
 * and every repository above the canonical `path`. Valid until the next call. */
const struct path_rules *git_redirects_for(struct git_redirects *redirects, const char *path);

/* Reads the system's, the user's and the project's now, into `arena`, for use as `earlier`. */
const struct git_redirects *git_redirects_keep(struct arena *arena, const struct policy *policy);

/* For fresh `redirects`: the rules that only a checkout at `root` with that directory would add. */
const struct path_rules *git_redirects_of(struct git_redirects *redirects, const char *root,
                                          const char *git_dir);

/* The top of the project's checkout, or of the one that `git init` would make. */
const char *git_redirects_root(const struct policy *policy);

/* Husky's name for its hooks' directory. Each runs its namesake in the directory above. */
#define GIT_GENERATED_HOOKS "_"

/* What git obeys in a git directory. */
#define GIT_CONTROL_NAMES "config", "config.worktree", "commondir", "hooks"

/* The canonical place of one of git_url_push_dirs of the checkout at `root`, or NULL if it is
 * guarded in any case. */
const char *git_redirects_remote(struct arena *arena, const struct policy *policy, const char *root,
                                 const char *path);

/* Frees everything. The next question starts afresh, as it must after a repository has moved. */
void git_redirects_forget(struct git_redirects *redirects);

#define AUTO_REDIRECTS __attribute__((cleanup(git_redirects_forget)))
