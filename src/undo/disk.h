/* disk: finds a tree's entries on the disk, and their old content in the store.
 *
 * Trust: a command may have put a symlink in any place, so none is followed. */
#pragma once

#include "undo/tree.h"

/* Set `store`, and zero the rest. */
struct disk {
    int store;
    struct runs relatives; /* undos, which may hold a link that another run once had */
    /* The directories that were used last. */
    struct held {
        const void *owner;
        int fd;
    } dir, run;
};

#define AUTO_DISK __attribute__((cleanup(disk_drop)))
void disk_drop(struct disk *disk);

/* Each of these returns a negative errno on failure. */

/* Opens a directory by its canonical path, however long that is. */
int disk_open_path(const char *path);
/* The directory that `dir` stands for now. The descriptor stays the disk's, until the next call. */
int disk_dir(struct disk *disk, const struct node *dir);
/* For after a directory has been removed, or made. */
void disk_forget(struct disk *disk);
int disk_look(struct disk *disk, const struct slot *slot, struct stat *st);
/* As extras_read, but only where that leaves no trace. */
bool disk_extras(struct disk *disk, const struct slot *slot, struct buf *out);
/* Opens a regular file to read it. */
int disk_open(struct disk *disk, const struct slot *slot);
/* `dir` may be the failure to open it. */
int disk_open_file(int dir, const char *name);

/* The directory of a run, held in the same way. */
int disk_run(struct disk *disk, const struct run *run);
/* The directory that holds a link to the removed file, and how that is now. */
int disk_find_link(struct disk *disk, const struct file *file, struct stat *st);
/* A link is no snapshot. Whether one is all that is left of the file, and has been written to since
 * by another name, or through a descriptor that was open. */
bool disk_link_is_stale(struct disk *disk, const struct file *file);
/* Removes the link called `name` from the run. With `only`, just if it leads to that very inode.
 * Returns true if it has. */
bool disk_drop_link(struct disk *disk, const struct run *run, struct store_name name,
                    const struct stat *only);

/* Whether what the file was before the runs can be had, and then a descriptor for its bytes. */
bool disk_has_old(struct disk *disk, const struct file *file);
int disk_open_old(struct disk *disk, const struct file *file);
/* Whether the regular file in `slot` has just those bytes. */
bool disk_matches_old(struct disk *disk, const struct file *file, const struct slot *slot);
