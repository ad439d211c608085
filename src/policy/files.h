/* files: may a sandboxed command read or change this path, or reach this socket?
 *
 * The broker, the mount plan and `cordon why` all ask here. Paths are canonical. */
#pragma once

#include "policy/policy.h"

enum change {
    CHANGE_FILE,     /* create a file, or change the content or metadata of anything */
    CHANGE_MAKE_DIR, /* create a directory */
    CHANGE_SYMLINK,  /* create a symlink */
    CHANGE_REMOVE,
};

struct write_query {
    const char *path;
    enum change change;
    bool is_dir;
    bool folds; /* the filesystem takes names that differ in case for one name */
    /* Whether the first `len` bytes of `path` named something when the command started.
     * Called only for the few rules that depend on it. */
    bool (*existed)(void *context, const char *path, size_t len);
    void *context;
};

struct decision policy_decide_read(const struct policy *policy, const char *path);
struct decision policy_decide_write(const struct policy *policy, const struct write_query *query);

/* For a Unix socket that the sandbox did not make. */
struct decision policy_decide_socket(const struct policy *policy, const char *path);
struct decision policy_decide_env(const struct policy *policy, const char *name);

/* Whether the verdict for something below `dir` could be stricter than that for `dir`. */
bool policy_denies_below(const struct policy *policy, const char *dir);
