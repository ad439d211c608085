/* readable: the trees that hold nothing hidden, and together all that can be read.
 *
 * Landlock can only grant. So a path is hidden by granting its siblings, and those of each
 * directory on the way to it. */
#pragma once

#include "survey/hidden.h"

struct readable_tree {
    const char *path;
    bool is_dir;
    bool is_only_listed; /* the grant is for its directories, and not their files */
    dev_t device;        /* a grant stays with the file, whatever it is called later */
    ino_t inode;
};

struct readable {
    struct VEC(struct readable_tree) trees; /* none is in /dev */
    struct strings denied;                  /* in path order; also those that do not exist yet */
    struct strings ways;                    /* readable directories that lead to a hidden path */
    bool is_whole;                          /* every way could be listed */
};

/* Whether all that is ever made at or below `path` can be read. */
bool readable_holds(const struct readable *readable, const char *path);

/* Whether what is now at the canonical `path` is, or lies in, one of the trees. */
bool readable_has_now(const struct readable *readable, const char *path);

/* Grants the listing of a way and all below it, unless a directory there is hidden. Returns whether
 * it can now be listed. */
bool readable_let_list(struct arena *arena, struct readable *readable,
                       const struct hidden_survey *survey, const char *way);

/* A pattern hides what it matches now. The `withheld` files are left out as if they were hidden. */
struct readable readable_find(struct arena *arena, const struct hidden_survey *survey,
                              const struct strings *withheld);
