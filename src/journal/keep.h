/* keep: puts a copy of a file, or a link to it, into a run's directory. It follows no link. */
#pragma once

#include <sys/stat.h>

/* A name that is about to change, or a file that is. */
struct journal_entry {
    int dir;    /* holds `name`; -1 if there is only `object` */
    int object; /* optional: the file itself; else -1 */
    const char *name;
    const char *path;      /* canonical; "" if the file has lost that name */
    const struct stat *st; /* NULL if nothing is there */
};

/* All of these return 0 or a negative errno. */
int keep_copy_in(int dir, const struct journal_entry *entry, const char *name);
/* `host_root` is as for journal_open. */
int keep_link_in(int dir, const struct journal_entry *entry, const char *name, int host_root);
/* Gives `to`, which is no longer, the content of `from`: by cloning it, where that can be done. */
int journal_copy_bytes(int from, int to);
/* Those that a file's owner can set, as far as the filesystem takes them. It may change the mode.
 */
void journal_copy_attributes(int from, int to);
