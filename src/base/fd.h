/* fd: descriptors owned by a scope, and whole-file reads and writes. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/types.h>

#define AUTO_FD __attribute__((cleanup(fd_drop)))
#define AUTO_DIR __attribute__((cleanup(dir_drop)))

/* Both keep errno, so that a cleanup cannot hide the error being returned. */
void fd_drop(int *fd);
void dir_drop(DIR **dir);

/* Returns the descriptor and leaves -1 behind. */
static inline int fd_move(int *fd)
{
    int moved = *fd;
    *fd = -1;
    return moved;
}

/* A path that leads to what a descriptor has open. */
struct fd_name {
    char text[28];
};
struct fd_name fd_full_name(int fd);

/* A system call's result, or its negative errno. */
static inline int sys_result(long result)
{
    return result < 0 ? -errno : (int)result;
}

/* False if either is no descriptor. */
bool fd_same_file(int one, int other);

/* openat2 with RESOLVE_* flags and O_CLOEXEC. Returns the descriptor or a negative errno. */
int fd_open_resolve(int dir, const char *path, int flags, unsigned resolve);
/* The same for a directory to act in, with no link anywhere on the way. */
int dir_pin(int dir, const char *path);

/* Closes every descriptor above the standard streams but `keep`, where -1 is ignored. */
int fd_close_others(const int *keep, size_t count);
/* Puts /dev/null on the first `count` standard streams. */
void fd_release_streams(int count);

/* For a process that outlasts its call: lets go of whatever the caller may wait to see closed. */
void fd_leave_caller(void);

/* Opens a directory for listing, without following a link at the end. NULL sets errno. */
DIR *dir_open(int dir, const char *path);
/* The next entry other than "." and "..". After NULL, errno is 0 unless the listing was cut short.
 */
struct dirent *dir_next(DIR *dir);

/* These return 0 or a negative errno; -EFBIG past `limit` bytes. */
int fd_write_all(int fd, const void *bytes, size_t len);
/* The same on a stream that a command may have left non-blocking. */
int fd_write_waiting(int fd, const void *bytes, size_t len);
/* One write to a file, where a short one is -ENOSPC. */
int fd_write_at(int fd, const void *bytes, size_t len, off_t offset);
int fd_read_all(int fd, size_t limit, struct buf *out);
/* Reads a regular file. Anything else is -EISDIR or -EINVAL, and a FIFO does not block. */
int file_read(int dir, const char *path, size_t limit, struct buf *out);
#define FILE_DRAFT_PREFIX ".cordon-"
/* Draws a name for a file that is to be renamed into place. Returns 0 or a negative errno. */
struct draft_name {
    char text[32];
};
int file_draft_name(struct draft_name *out);
/* Replaces `name` in `dir` in one step, by renaming a new file over it. */
int file_replace(int dir, const char *name, mode_t mode, const void *bytes, size_t len);

/* Keeps the umask from shutting cordon out of its own files. A command gets the caller's back. */
void umask_spare_owner(void);
void umask_restore(void);

/* Creates `path` and its missing parents. */
int dir_create(const char *path, mode_t mode, struct err *err);
/* Replaces the file at an absolute `path`. It and the directories that it lacks are private. */
int file_store(const char *path, const void *bytes, size_t len, struct err *err);
