/* tree: the part of the filesystem that some runs touched, as it was before them and after.
 *
 * Their journals are played forwards, in the order of time, on a tree that gains an entry when one
 * is first named. What is left is the net change, however the runs came by it. It does no I/O. */
#pragma once

#include "journal/chains.h"
#include "undo/events.h"

enum {
    NOBODY = 65534 /* how a broker sees an owner that its namespace has no number for */
};

/* A name in a directory. */
struct slot {
    struct chained chained;
    struct node *dir; /* NULL for the root's */
    const char *name;
    struct node *before, *now; /* NULL: it is free */
};

/* An entry that keeps its identity when it is renamed. */
struct node {
    struct file *file;
    struct slot *home; /* where it was before; NULL if the runs made it */
    struct slot *slot; /* where it is; NULL if they removed it */
    struct node *next_name;
    bool is_wanted; /* it is to be put back as it was */
    bool is_placed; /* and that has been tried */
};

/* What one or more nodes lead to. */
struct file {
    struct node *names;
    mode_t type;
    bool is_new;
    bool is_known; /* `before` is */
    struct file_state before;
    const char *target; /* of a symlink that was removed */
    const char *extras; /* optional: its old attributes, as in journal/extras.h */

    bool is_written;
    const struct run *last_writer;
    bool is_touched;      /* its mode, owner or times were set */
    bool has_new_extras;  /* or may have */
    bool is_remade;       /* a directory that was removed, and made again */
    bool is_lost;         /* a directory that went with entries unknown */
    bool is_disturbed;    /* someone else changed it between two of the runs */
    bool is_spoilt;       /* a run that is not among them did, unseen by any stamp */
    int64_t first_change; /* 0: it was only noted */

    const struct run *copied_by; /* optional: that run has its old content as `copy` */
    uint64_t copy;
    struct VEC(const struct run *) linked_by; /* each has a link to it */
    struct file_state linked;                 /* how it was when the last one was made */

    const char *stamped_extras;      /* optional */
    const struct record *stamp;      /* optional: how the last of the runs left it */
    struct VEC(uint64_t) taken_from; /* the runs from which an undo took their link to it */
    bool is_given_back;
    bool is_restored;
    bool is_shared; /* the inode cannot have passed to another file */
};

/* Zero is an empty tree. */
struct tree {
    struct arena arena;
    struct node *root;
    int64_t end; /* of the last run */
    struct VEC(struct node *) nodes;
    struct chains slots, inodes;
    struct events events; /* for the caller to add to */
    size_t played;
};

#define AUTO_TREE __attribute__((cleanup(tree_free)))
void tree_free(struct tree *tree);

/* Plays, in the order of time, those of the tree's events that have not been played. */
void tree_play(struct tree *tree);

enum when {
    BEFORE,
    NOW,
};

/* The slot of that name, or NULL if the runs never named it. */
struct slot *tree_slot(const struct tree *tree, const struct node *dir, const char *name,
                       size_t len);
/* What was, or is, at `path`. With `nearest`, the last node on the way there that the tree has. */
struct node *tree_find(const struct tree *tree, const char *path, enum when when, bool nearest);

/* Whether the node is there now, and so is every directory above it. */
bool tree_has(const struct node *node);
/* One of the file's names that is there now, other than `but`; or NULL. */
struct node *tree_name_of(const struct file *file, const struct node *but);
/* Replaces the contents of `out` with the path of the slot. */
void tree_path(struct buf *out, const struct slot *slot, enum when when);

/* These keep the tree true while it is being taken back. `slot` may be NULL. */
void tree_move(struct node *node, struct slot *slot);
struct slot *tree_make_slot(struct tree *tree, struct node *dir, const char *name);

static inline bool state_same_time(const struct file_state *a, const struct file_state *b)
{
    return a->mtime_seconds == b->mtime_seconds && a->mtime_nanoseconds == b->mtime_nanoseconds;
}

/* As far as that can be told without reading them. */
static inline bool state_same_content(const struct file_state *a, const struct file_state *b)
{
    return (a->mode & S_IFMT) == (b->mode & S_IFMT) && a->size == b->size && state_same_time(a, b);
}

/* Git rewrites its index whenever it is asked for a status, with nothing new staged in it. */
bool tree_is_git_index(const struct slot *slot);
