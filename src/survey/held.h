/* held: hidden files and directories, kept open so that they are known when the host moves them.
 *
 * No other file gets the number of one that is open. */
#pragma once

#include "policy/policy.h"

#include <sys/stat.h>

struct held_file {
    char *path; /* under which it was hidden */
    dev_t device;
    ino_t inode;
    int fd;
};

enum {
    HELD_FILES_MAX = 256
};

struct held_files {
    size_t len;
    struct held_file items[HELD_FILES_MAX];
};

/* Holds what `path` leads to, if the policy hides it and there is room. Returns whether it is new.
 */
bool held_add(struct held_files *files, const struct policy *policy, const char *path);
void held_release_removed(struct held_files *files);
void held_release_all(struct held_files *files);

const struct held_file *held_find(const struct held_files *files, const struct stat *st);
