/* walk: goes through a tree, depth first, into the directories that the caller chooses.
 *
 * Trust: a command may change the tree meanwhile. Each directory is opened from the descriptor of
 * the one above, never through a link, and a walk holds one descriptor for each level.
 *
 *     AUTO_WALK struct walk walk = walk_at(dir, name, path);
 *     while (walk_next(&walk))
 *         if (is_wanted(walk.name))
 *             walk_enter(&walk);
 */
#pragma once

#include "base/fd.h"

#include <sys/stat.h>

enum {
    WALK_DEPTH_MAX = 200,
    TREE_DEPTH_MAX = 500, /* for cordon's own stores */
};

struct walk {
    /* The entry in hand. The top is the first. */
    int dir;
    const char *name;
    mode_t type; /* 0 if the listing does not say */
    size_t depth;
    bool is_back; /* it is a directory that was entered, and all that it holds has been */
    int error;    /* then, a negative errno if not all of that could be seen */

    /* These may be set before the first step. */
    size_t depth_max; /* nothing this deep is entered */
    bool files_first;

    struct buf path;
    struct stat st;
    struct walk_level *level, *entered;
    bool has_begun;
};

#define AUTO_WALK __attribute__((cleanup(walk_free)))

/* `path` is what the top is to be called; it is never opened. */
struct walk walk_at(int dir, const char *name, const char *path);
void walk_free(struct walk *walk);

/* Takes the next entry in hand, or a directory for the second time. False at the end. */
bool walk_step(struct walk *walk);
/* The same, but nothing comes twice, and `error` keeps the first of the whole walk. */
bool walk_next(struct walk *walk);
/* Has the next step go into the entry. Returns 0 or a negative errno: -ENOTDIR for a file or a
 * link, and -EMFILE past `depth_max`. */
int walk_enter(struct walk *walk);

/* These last until the next step. A failed lookup gives NULL or 0, and is the directory's error. */
const char *walk_path(struct walk *walk);
const struct stat *walk_stat(struct walk *walk);
mode_t walk_type(struct walk *walk);

/* Removes all that it can of what is there, read-only directories too. Returns 0, also if nothing
 * was there, or a negative errno. */
int tree_remove(int dir, const char *name);
/* The same for each entry of the directory that was last changed before then. */
void tree_remove_older(int dir, const char *name, time_t before);
