/* nodes: takes one node of a tree back on the disk, by as many steps as that needs. revert.c says
 * in which order. */
#pragma once

#include "undo/revert.h"
#include "undo/steps.h"

/* What a directory gets once nothing more is to be done in it. */
struct finish {
    struct node *dir;
    enum {
        FINISH_SHUT_AGAIN,
        FINISH_TIME,
        FINISH_ALL,
    } what;
    mode_t mode; /* that it had before it was opened up */
    size_t depth;
};

struct reverter {
    struct arena *arena;
    struct tree *tree;
    struct disk *disk;
    struct steps steps;
    struct reverted *out;
    unsigned asides;
    struct VEC(struct finish) finishes;
};

/* Opens up a directory that does not allow `access`. Returns the disk's descriptor for it. */
int node_enter(struct reverter *r, struct node *dir, int access);
/* -ENOENT if nothing is in the slot. `access` is what its directory has to allow. */
int node_find(struct reverter *r, const struct slot *slot, int access, struct spot *out);
int node_remove(struct reverter *r, struct node *node);
int node_write_old(struct reverter *r, struct spot *spot, const struct file *file);
/* Moves it back, or makes it again, if it is wanted. Takes NULL. */
void node_place(struct reverter *r, struct node *node);
/* Lists a negative errno among the failures. */
void node_note_result(struct reverter *r, const struct slot *slot, int result);
