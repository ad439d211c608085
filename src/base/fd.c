#include "base/fd.h"

#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void fd_drop(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void dir_drop(DIR **dir)
{
    int saved = errno;
    if (*dir)
        closedir(*dir);
    *dir = NULL;
    errno = saved;
}

struct fd_name fd_full_name(int fd)
{
    struct fd_name name;
    snprintf(name.text, sizeof name.text, "/proc/self/fd/%d", fd);
    return name;
}

bool fd_same_file(int one, int other)
{
    struct stat first, second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int fd_open_resolve(int dir, const char *path, int flags, unsigned resolve)
{
    struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve };
    int fd = (int)syscall(SYS_openat2, dir, path, &how, sizeof how);
    return fd < 0 ? -errno : fd;
}

int fd_close_others(const int *keep, size_t count)
{
    for (unsigned first = STDERR_FILENO + 1;;) {
        unsigned next = ~0U;
        for (size_t i = 0; i < count; i++)
            if ((unsigned)keep[i] >= first && (unsigned)keep[i] < next)
                next = (unsigned)keep[i];
        if (next > first && close_range(first, next - 1, 0) < 0)
            return -errno;
        if (next == ~0U)
            return 0;
        first = next + 1;
    }
}

void fd_release_streams(int count)
{
    AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = 0; null >= 0 && stream < count; stream++)
        dup2(null, stream);
}

int dir_pin(int dir, const char *path)
{
    return fd_open_resolve(dir, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
}

DIR *dir_open(int dir, const char *path)
{
    AUTO_FD int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        fd_move(&fd);
    return listing;
}

struct dirent *dir_next(DIR *dir)
{
    struct dirent *entry;
    errno = 0;
    do
        entry = readdir(dir);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

int fd_write_all(int fd, const void *bytes, size_t len)
{
    for (const char *at = bytes; len > 0;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, len));
        if (written < 0)
            return -errno;
        at += written;
        len -= (size_t)written;
    }
    return 0;
}

int fd_write_waiting(int fd, const void *bytes, size_t len)
{
    for (const char *at = bytes, *end = at + len; at < end;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, (size_t)(end - at)));
        if (written >= 0)
            at += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        else
            return -errno;
    }
    return 0;
}

int fd_write_at(int fd, const void *bytes, size_t len, off_t offset)
{
    ssize_t written = pwrite(fd, bytes, len, offset);
    return written < 0 ? -errno : (size_t)written < len ? -ENOSPC : 0;
}

int fd_read_all(int fd, size_t limit, struct buf *out)
{
    for (size_t total = 0;;) {
        char *room = buf_reserve(out, out->cap - out->len > 1 ? 1 : 4096);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, out->cap - out->len - 1));
        if (got <= 0)
            return got < 0 ? -errno : 0;
        buf_commit(out, (size_t)got);
        total += (size_t)got;
        if (total > limit)
            return -EFBIG;
    }
}

int file_read(int dir, const char *path, size_t limit, struct buf *out)
{
    AUTO_FD int fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return -errno;
    if (!S_ISREG(st.st_mode))
        return S_ISDIR(st.st_mode) ? -EISDIR : -EINVAL;
    if ((size_t)st.st_size > limit)
        return -EFBIG;
    buf_reserve(out, (size_t)st.st_size + 1);
    return fd_read_all(fd, limit, out);
}

int file_draft_name(struct draft_name *out)
{
    unsigned long long random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return -errno;
    snprintf(out->text, sizeof out->text, FILE_DRAFT_PREFIX "%016llx", random);
    return 0;
}

int file_replace(int dir, const char *name, mode_t mode, const void *bytes, size_t len)
{
    struct draft_name draft;
    if (file_draft_name(&draft) < 0)
        return -errno;

    AUTO_FD int fd = openat(dir, draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    int result = fd_write_all(fd, bytes, len);
    if (result == 0 && (fchmod(fd, mode) < 0 || renameat(dir, draft.text, dir, name) < 0))
        result = -errno;
    if (result < 0)
        unlinkat(dir, draft.text, 0);
    return result;
}

static mode_t spared;

void umask_spare_owner(void)
{
    mode_t callers = umask(0);
    spared = callers & S_IRWXU;
    umask(callers & ~spared);
}

void umask_restore(void)
{
    umask(umask(0) | spared);
}

int dir_create(const char *path, mode_t mode, struct err *err)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    AUTO_MEM char *parent = mem_strdup(path);
    char *slash = strrchr(parent, '/');
    if (errno != ENOENT || !slash || slash == parent)
        return err_sys(err, "create %s", path);
    *slash = '\0';
    if (dir_create(parent, mode, err) < 0)
        return err_result(err);
    if (mkdir(path, mode) < 0 && errno != EEXIST)
        return err_sys(err, "create %s", path);
    return 0;
}

int file_store(const char *path, const void *bytes, size_t len, struct err *err)
{
    AUTO_MEM char *copy = mem_strdup(path);
    const char *parent = dirname(copy), *name = strrchr(path, '/') + 1;
    if (dir_create(parent, 0700, err) < 0)
        return err_result(err);
    AUTO_FD int dir = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int result = dir < 0 ? -errno : file_replace(dir, name, 0600, bytes, len);
    return result < 0 ? err_set(err, -result, "write %s: %s", path, strerror(-result)) : 0;
}

void fd_leave_caller(void)
{
    fd_release_streams(STDERR_FILENO + 1);
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, "/proc/self/fd/.");
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        struct stat st;
        /* What was inherited is not closed on exec, and a pipe may be the report's. */
        if (fd > STDERR_FILENO &&
            (!(fcntl(fd, F_GETFD) & FD_CLOEXEC) || (fstat(fd, &st) == 0 && S_ISFIFO(st.st_mode))))
            dup2(STDIN_FILENO, fd);
    }
}
