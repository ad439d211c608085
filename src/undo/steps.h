/* steps: the single changes that an undo is made of. Each is journaled first, and none is made
 * once something could not be kept. None follows a symlink. */
#pragma once

#include "journal/journal.h"
#include "undo/disk.h"

struct steps {
    struct journal *journal;
    struct disk *disk;
    struct err *err; /* why it has stopped */
    bool has_stopped;
};

/* A name on the disk, with a descriptor of its own for its directory. */
struct spot {
    struct journal_entry entry;
    struct stat st;
    struct buf path;
};

void spot_drop(struct spot *spot);

#define AUTO_SPOT(name) __attribute__((cleanup(spot_drop))) struct spot name = { .entry.dir = -1 }

/* All of these return 0 or a negative errno. */

/* Sets `entry.st` by what is there now. */
int spot_look(struct spot *spot);

int step_set_mode(struct steps *steps, struct spot *spot, mode_t mode);
/* Sets the time of a directory whose entries have moved it, which is no change of its own. */
int step_wind_back(struct steps *steps, struct spot *spot, const struct file_state *state);
/* Whichever of the owner, the mode, the time and the optional `extras` differ. */
int step_set_metadata(struct steps *steps, struct spot *spot, const struct file_state *state,
                      const char *extras);
/* Gives a regular file the content of the descriptor `old`. */
int step_write(struct steps *steps, struct spot *spot, int old);

/* Something empty, of the type in `mode`; or a symlink to `target`. */
int step_make(struct steps *steps, struct spot *spot, mode_t mode, const char *target);
int step_link(struct steps *steps, const struct journal_entry *from, struct spot *to);
int step_move(struct steps *steps, struct spot *from, struct spot *to);

int step_remove(struct steps *steps, struct spot *spot);
/* With all that is below it: for what someone else has put in the way, under --force. */
int step_remove_all(struct steps *steps, struct spot *spot);
/* One name of a file that is on record by another. */
int step_remove_spare(struct steps *steps, struct spot *spot);

/* Records NOTE_LINK_TAKEN or NOTE_LINK_GIVEN. */
void step_note_link(struct steps *steps, struct spot *spot, enum record_flag what, uint64_t run);
