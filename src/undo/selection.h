/* selection: the runs that `diff` or `undo` is about, and their net changes. */
#pragma once

#include "undo/changes.h"

struct which {
    const struct places *places;
    /* At most one of these. With none, the project's newest run that is left to undo. */
    const char *id, *session;
    time_t since;
    struct strings paths; /* canonical; none means all */
    bool to_undo;
};

struct selection {
    struct arena *arena;
    int store; /* negative if there is none */
    struct runs all;
    size_t unread; /* damaged, or written by a later cordon */

    struct runs chosen;       /* oldest first, with the undos that took back a part of them */
    struct runs unrecorded;   /* those that would have been chosen, had they a journal */
    struct runs live;         /* the same, had they ended */
    const struct run *undone; /* if an ID names a run that is undone already */

    struct tree tree;
    struct disk disk;
    struct net_changes changes; /* by path, and checked */
};

#define AUTO_SELECTION __attribute__((cleanup(selection_drop)))
void selection_drop(struct selection *selection);

/* `store` becomes the selection's. */
int selection_make(struct arena *arena, int store, const struct which *which, struct selection *out,
                   struct err *err);
/* Compares the changes with the disk again. */
int selection_check(struct selection *selection, struct err *err);
/* Whether an undo of these runs was killed. Directories' times may be left, which no change lists.
 */
bool selection_is_unfinished(const struct selection *selection);
