/* keep: puts a copy of a file, or a link to it, into a run's directory, as long as there is room.
 * It follows no link. */
#pragma once

#include "journal/format.h"
#include "policy/policy.h"

/* A name that is about to change, or a file that is. */
struct journal_entry {
    int dir;    /* holds `name`; -1 if there is only `object` */
    int object; /* optional: the file itself; else -1 */
    const char *name;
    const char *path;      /* canonical; "" if the file has lost that name */
    const struct stat *st; /* NULL if nothing is there */
};

struct keeper {
    int dir, host_root; /* the second is as for journal_open */
    uint64_t copies, room, file_size_max;

    /* Of the change in hand: */
    struct arena arena;
    struct strings names;
    uint64_t bytes;
    int loss; /* the negative errno of why something was not kept */
};

/* Sets the room, by `limits` and by what the disk has left. */
void keep_within(struct keeper *keeper, const struct undo_policy *limits);
/* Both say in `record` what they have done. */
void keep_copy(struct keeper *keeper, const struct journal_entry *entry, struct record *record);
bool keep_link(struct keeper *keeper, const struct journal_entry *entry, struct record *record);
/* What was kept for the change in hand is removed again, unless it `stays`. */
void keep_settle(struct keeper *keeper, bool stays);

/* Gives `to`, which is no longer, the content of `from`: by cloning it, where that can be done.
 * Returns 0 or a negative errno. */
int journal_copy_bytes(int from, int to);
