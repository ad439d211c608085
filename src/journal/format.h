/* format: what a run's directory in the store holds. undo/store.h gives the version.
 *
 *   journal   records, each appended before its change is made
 *   stamps    records of how each changed path was when the run ended
 *   cN        a copy of a file's old content
 *   lD-I      a hard link to a removed file, by its device and inode
 *
 * A record is followed by its two strings, each with a NUL, and padded to RECORD_ALIGN. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#define JOURNAL_FILE "journal"
#define STAMPS_FILE "stamps"

enum {
    RECORD_ALIGN = 8,
    JOURNAL_BYTES_MAX = 512 << 20,
    NANOSECONDS = 1000 * 1000 * 1000,
};

enum record_kind {
    RECORD_NOTE = 1, /* only how `path` is, such as a directory whose entries will change */
    RECORD_TOUCH,    /* its mode, owner or times are set */
    RECORD_WRITE,    /* it is opened for writing, or truncated */
    RECORD_CREATE,   /* of the state, only the type is known */
    RECORD_LINK,     /* `path` gets `other` as a further name */
    RECORD_REMOVE,   /* `other` is a symlink's target */
    RECORD_MOVE,     /* to `other`, which is free */
    RECORD_SWAP,     /* with `other` */
    RECORD_END,      /* every process of the run has gone */
    RECORD_STAMP,    /* a mode of 0: nothing is there */
};

enum record_flag {
    RECORD_FIRST = 1 << 0,     /* of those that describe one system call */
    RECORD_LINKED = 1 << 1,    /* the file is kept as a hard link */
    RECORD_COPIED = 1 << 2,    /* it is kept as the copy that `detail` numbers */
    RECORD_NOT_KEPT = 1 << 3,  /* it should have been one or the other */
    STAMP_UNSEEN = 1 << 4,     /* a directory above it is shut */
    STAMP_SAME_BYTES = 1 << 5, /* it was open for writing, but its content is what it was */
    STAMP_TOO_LATE = 1 << 6,   /* the run was killed, and the file has changed after that */
    /* An undo has taken from the run whose ID is `detail` its link to a file that has other names;
     * or a redo has given it back. */
    NOTE_LINK_TAKEN = 1 << 7,
    NOTE_LINK_GIVEN = 1 << 8,
    /* `other` is the file's attributes: see extras.h. In a RECORD_TOUCH, they are what is set. */
    RECORD_EXTRAS = 1 << 9,
};

struct file_state {
    uint64_t device, inode;
    int64_t size;
    int64_t mtime_seconds, mtime_nanoseconds;
    int64_t ctime; /* in nanoseconds, as are all other times */
    uint32_t mode, user, group, links;
};

struct record {
    uint32_t kind, flags;
    uint32_t path_size, other_size; /* `path` is "" for a file that is open, but has no name */
    int64_t time;
    uint64_t detail; /* in the stamp of git's index, a digest of what it stages */
    struct file_state state;
};

static inline struct file_state file_state_of(const struct stat *st)
{
    return (struct file_state){
        .device = st->st_dev,
        .inode = st->st_ino,
        .size = st->st_size,
        .mtime_seconds = st->st_mtim.tv_sec,
        .mtime_nanoseconds = st->st_mtim.tv_nsec,
        .ctime = (int64_t)((uint64_t)st->st_ctim.tv_sec * NANOSECONDS) + st->st_ctim.tv_nsec,
        .mode = st->st_mode,
        .user = st->st_uid,
        .group = st->st_gid,
        .links = (uint32_t)st->st_nlink,
    };
}

struct store_name {
    char text[40];
};

static inline struct store_name name_of_run(uint64_t id)
{
    struct store_name name;
    snprintf(name.text, sizeof name.text, "%012llx", (unsigned long long)id);
    return name;
}

static inline struct store_name name_of_copy(uint64_t number)
{
    struct store_name name;
    snprintf(name.text, sizeof name.text, "c%llu", (unsigned long long)number);
    return name;
}

static inline struct store_name name_of_link(const struct file_state *state)
{
    struct store_name name;
    snprintf(name.text, sizeof name.text, "l%llx-%llx", (unsigned long long)state->device,
             (unsigned long long)state->inode);
    return name;
}

/* For a record that is RECORD_COPIED or RECORD_LINKED. */
static inline struct store_name name_of_kept(const struct record *record)
{
    return record->flags & RECORD_COPIED ? name_of_copy(record->detail)
                                         : name_of_link(&record->state);
}
