/* hard_links: guarded files that have a name elsewhere, under which no rule would know them.
 *
 * The broker never gives one a new name, so only those that exist at the start count. */
#pragma once

#include "policy/policy.h"
#include "survey/mount_table.h"

#include <sys/stat.h>

struct linked_file {
    const char *path;
    dev_t device;
    ino_t inode, dir;
    nlink_t names;
    const struct origin *rule;
};

struct linked_files VEC(struct linked_file);

/* One search of all that is hidden. */
struct hidden_links {
    const struct policy *policy;
    const struct mount_table *mounts;
    struct linked_files *files;
    size_t spent; /* of the entries that large trees share */
};

/* Adds those at or below `path`, which the read deny `rule` names. Returns whether it came
 * across a symlink near the top. */
bool hard_links_add_hidden(struct arena *arena, struct hidden_links *hidden,
                           const struct path_rule *rule, const char *path, const struct stat *st);
/* Once all are added, for hard_links_find. */
void hard_links_sort(struct linked_files *files);
/* Those under the write denies that have no wildcard. */
struct linked_files hard_links_read_only(struct arena *arena, const struct policy *policy);

/* With mounts alone, each name of a hidden file has to be one that is hidden. */
int hard_links_check_all_hidden(const struct linked_files *hidden, struct err *err);

/* The rule that guards this file, or NULL. */
const struct origin *hard_links_find(const struct linked_files *files, const struct stat *st);
