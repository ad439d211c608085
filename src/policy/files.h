/* files: may a sandboxed command read or change this path, or reach this socket?
 *
 * The broker, the mount plan and `cordon why` all ask here. Paths are canonical. */
#pragma once

#include "policy/policy.h"

enum change {
    CHANGE_FILE,     /* create a file, move something here, or change content or metadata */
    CHANGE_MAKE_DIR, /* create an empty directory */
    CHANGE_SYMLINK,  /* create a symlink, or move one here */
    CHANGE_REMOVE,
};

enum checkout {
    CHECKOUT_NONE,
    CHECKOUT_CLONE,  /* it has its git directory */
    CHECKOUT_LINKED, /* a worktree or a submodule, whose `.git` is a file */
};

struct write_query {
    const char *path;
    enum change change;
    bool is_dir;
    bool is_link;            /* for CHANGE_REMOVE */
    bool is_private;         /* it must be new, and only its owner may use it */
    const char *link_target; /* for CHANGE_SYMLINK */
    bool folds;              /* the filesystem takes names that differ in case for one name */
    bool git_vetted;         /* the caller has checked this change to a git control file */
    bool gitmodules_vetted;  /* and this one, to a .gitmodules */
    const struct path_rules *also_denied; /* optional: what nearby git configuration names */
    /* Whether the first `len` bytes of `path` named something when the command started.
     * Called only for the few rules that depend on it. */
    bool (*existed)(void *context, const char *path, size_t len);
    /* Optional: what the directory of the first `len` bytes is, unless the command made it so. */
    enum checkout (*checkout)(void *context, const char *path, size_t len);
    /* Optional: the same for a bare repository. */
    bool (*is_bare)(void *context, const char *path, size_t len);
    /* Optional: for RULE_OWN_NAMES, whether the first `len` bytes are such a name. */
    bool (*is_own_name)(const struct places *places, const char *path, size_t len);
    void *context;
};

struct decision policy_decide_read(const struct policy *policy, const char *path);
struct decision policy_decide_write(const struct policy *policy, const struct write_query *query);

/* What a command gets in place of the hidden file, or NULL. */
const struct stand_in *policy_find_stand_in(const struct policy *policy, const char *path);

/* For a device other than the basic ones. Only an entry below /dev opens one. */
struct decision policy_decide_device(const struct policy *policy, const char *path);
/* For a Unix socket that the sandbox did not make. */
struct decision policy_decide_socket(const struct policy *policy, const char *path);
struct decision policy_decide_env(const struct policy *policy, const char *name);
/* The entry that names it as a credential, or NULL. */
const struct origin *policy_find_denied_env(const struct policy *policy, const char *name);

/* Whether a rule could deny reading or writing something below `dir`. */
bool policy_denies_below(const struct policy *policy, const struct path_rules *also_denied,
                         const char *dir, bool folds);

/* The devices that every command gets, by their names in /dev. */
#define POLICY_DEVICES "null zero full random urandom tty"
bool policy_is_basic_device(const char *path);
