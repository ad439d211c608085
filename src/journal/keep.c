#include "journal/keep.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

static int copy_range(int from, int to, off_t offset, off_t end)
{
    while (offset < end) {
        ssize_t sent = sendfile(to, from, &offset, (size_t)(end - offset));
        if (sent <= 0)
            return sent < 0 ? -errno : 0;
    }
    return 0;
}

static int copy_around_holes(int from, int to, off_t size)
{
    int result = ftruncate(to, 0) < 0 || ftruncate(to, size) < 0 ? -errno : 0;
    for (off_t start, end = 0; result == 0 && end < size;) {
        start = lseek(from, end, SEEK_DATA);
        end = start < 0 ? -1 : lseek(from, start, SEEK_HOLE);
        if (end < 0 || lseek(to, start, SEEK_SET) < 0)
            return errno == ENXIO ? 0 : -errno;
        result = copy_range(from, to, start, end < size ? end : size);
    }
    return result;
}

int journal_copy_bytes(int from, int to)
{
    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    struct stat st;
    if (fstat(from, &st) < 0)
        return -errno;
    /* No further than it is long now: someone may be adding to it. */
    return st.st_blocks < st.st_size / S_BLKSIZE ? copy_around_holes(from, to, st.st_size)
                                                 : copy_range(from, to, 0, st.st_size);
}

static int open_content(const struct journal_entry *entry)
{
    AUTO_FD int pinned =
        entry->object < 0 ? openat(entry->dir, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    int object = entry->object < 0 ? pinned : entry->object;
    struct stat st;
    if (object < 0 || fstat(object, &st) < 0)
        return -errno;
    if (!S_ISREG(st.st_mode))
        return -ESTALE;
    const struct fd_name link = fd_full_name(object);
    const char *name = link.text;
    int fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 || errno != EACCES || st.st_mode & S_IRUSR)
        return fd < 0 ? -errno : fd;
    /* Its owner may read it, by allowing that for a moment. */
    if (chmod(name, st.st_mode | S_IRUSR) < 0)
        return -EACCES;
    fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    chmod(name, st.st_mode);
    return fd < 0 ? -EACCES : fd;
}

static int copy_in(int dir, const struct journal_entry *entry, const char *name)
{
    AUTO_FD int from = open_content(entry);
    if (from < 0)
        return from;
    AUTO_FD int to = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return -errno;
    /* The umask is the command's. */
    int result = fchmod(to, 0600) < 0 ? -errno : journal_copy_bytes(from, to);
    if (result < 0)
        unlinkat(dir, name, 0);
    return result;
}

static int link_in(int dir, const struct journal_entry *entry, const char *name, int host_root)
{
    if (host_root >= 0)
        return sys_result(linkat(host_root, entry->path + 1, dir, name, 0));
    return sys_result(linkat(entry->dir, entry->name, dir, name, 0));
}

void keep_within(struct keeper *keeper, const struct undo_policy *limits)
{
    struct statvfs disk;
    keeper->file_size_max = limits->max_file_size;
    keeper->room = limits->max_size;
    if (fstatvfs(keeper->dir, &disk) < 0 || disk.f_blocks == 0)
        return;
    /* What is kept must not fill the disk under the command, nor keep a full one full. */
    uint64_t left = disk.f_bavail * disk.f_frsize;
    uint64_t reserve = limits_reserve(limits->disk_limits, disk.f_blocks * disk.f_frsize).value;
    uint64_t share = left > reserve ? (left - reserve) / 2 : 0;
    if (share < keeper->room)
        keeper->room = share;
}

static int keep(struct keeper *keeper, const struct journal_entry *entry, struct store_name name,
                bool as_link)
{
    uint64_t size = (uint64_t)entry->st->st_size;
    if (size > keeper->file_size_max)
        return -EFBIG;
    if (size > keeper->room - keeper->bytes)
        return -ENOSPC;
    int result = as_link ? link_in(keeper->dir, entry, name.text, keeper->host_root)
                         : copy_in(keeper->dir, entry, name.text);
    if (result < 0)
        return result;
    vec_push(&keeper->arena, &keeper->names, arena_strdup(&keeper->arena, name.text));
    keeper->bytes += size;
    return 0;
}

void keep_copy(struct keeper *keeper, const struct journal_entry *entry, struct record *record)
{
    int result = keep(keeper, entry, name_of_copy(record->detail = ++keeper->copies), false);
    if (result < 0)
        keeper->loss = result;
    record->flags |= result == 0 ? RECORD_COPIED : RECORD_NOT_KEPT;
}

bool keep_link(struct keeper *keeper, const struct journal_entry *entry, struct record *record)
{
    int result = keep(keeper, entry, name_of_link(&record->state), true);
    if (result != 0 && result != -EEXIST) /* which means: by another of its names */
        return false;
    record->flags |= RECORD_LINKED;
    return true;
}

void keep_settle(struct keeper *keeper, bool stays)
{
    if (stays)
        keeper->room -= keeper->bytes;
    for (size_t i = 0; !stays && i < keeper->names.len; i++)
        unlinkat(keeper->dir, keeper->names.items[i], 0);
    arena_free(&keeper->arena);
    keeper->names = (struct strings){ 0 };
    keeper->bytes = 0;
    keeper->loss = 0;
}
