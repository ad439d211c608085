#include "undo/disk.h"

#include "base/fd.h"
#include "base/mem.h"
#include "journal/extras.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <unistd.h>

enum {
    CHUNK = 64 << 10
};

static int hold(struct held *held, const void *owner, int fd)
{
    if (held->owner)
        fd_drop(&held->fd);
    *held = (struct held){ .owner = fd < 0 ? NULL : owner, .fd = fd };
    return fd;
}

void disk_forget(struct disk *disk)
{
    hold(&disk->dir, NULL, -1);
}

void disk_drop(struct disk *disk)
{
    hold(&disk->dir, NULL, -1);
    hold(&disk->run, NULL, -1);
}

int disk_open_path(const char *path)
{
    AUTO_FD int dir = -1;
    char part[PATH_MAX];
    do {
        size_t len = strnlen(path, sizeof part - 1);
        while (len > 0 && path[len] && path[len] != '/')
            len--;
        *(char *)mempcpy(part, path, len) = '\0';
        int next = fd_open_resolve(dir < 0 ? AT_FDCWD : dir, part, O_PATH | O_DIRECTORY,
                                   RESOLVE_NO_SYMLINKS);
        if (next < 0)
            return next;
        fd_drop(&dir);
        dir = next;
        path += len + (path[len] == '/');
    } while (*path);
    return fd_move(&dir);
}

int disk_dir(struct disk *disk, const struct node *dir)
{
    if (disk->dir.owner == dir)
        return disk->dir.fd;
    if (!tree_has(dir))
        return -ENOENT;
    AUTO_BUF struct buf path = { 0 };
    tree_path(&path, dir->slot, NOW);
    return hold(&disk->dir, dir, disk_open_path(path.data));
}

int disk_look(struct disk *disk, const struct slot *slot, struct stat *st)
{
    if (!slot->dir)
        return lstat("/", st) < 0 ? -errno : 0;
    int dir = disk_dir(disk, slot->dir);
    if (dir < 0)
        return dir;
    return fstatat(dir, slot->name, st, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
}

bool disk_extras(struct disk *disk, const struct slot *slot, struct buf *out)
{
    int dir = slot->dir ? disk_dir(disk, slot->dir) : -ENOENT;
    return dir >= 0 && faccessat(dir, slot->name, R_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
           extras_read(dir, slot->name, -1, out);
}

int disk_open_file(int dir, const char *name)
{
    struct stat st;
    if (dir < 0 && dir != AT_FDCWD)
        return dir;
    /* It is looked at first, since to open a device can do things. */
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    if (!S_ISREG(st.st_mode))
        return -EINVAL;
    return sys_result(openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

int disk_open(struct disk *disk, const struct slot *slot)
{
    return disk_open_file(disk_dir(disk, slot->dir), slot->name);
}

int disk_run(struct disk *disk, const struct run *run)
{
    if (disk->run.owner == run)
        return disk->run.fd;
    return hold(&disk->run, run, store_open_run(disk->store, run));
}

static int find_link_in(struct disk *disk, const struct run *run, const struct file *file,
                        struct stat *st)
{
    int dir = disk_run(disk, run);
    if (dir < 0 || fstatat(dir, name_of_link(&file->linked).text, st, AT_SYMLINK_NOFOLLOW) < 0 ||
        (st->st_mode & S_IFMT) != file->type)
        return -ENOENT;
    return dir;
}

int disk_find_link(struct disk *disk, const struct file *file, struct stat *st)
{
    if (file->linked_by.len == 0)
        return -ENOENT;
    int dir = -ENOENT;
    for (size_t i = 0; dir == -ENOENT && i < file->linked_by.len; i++)
        dir = find_link_in(disk, file->linked_by.items[i], file, st);
    for (size_t i = 0; dir == -ENOENT && i < disk->relatives.len; i++)
        dir = find_link_in(disk, disk->relatives.items[i], file, st);
    return dir;
}

bool disk_link_is_stale(struct disk *disk, const struct file *file)
{
    struct stat st;
    if (file->type != S_IFREG || file->copied_by || file->is_written || tree_name_of(file, NULL) ||
        disk_find_link(disk, file, &st) < 0)
        return false;
    struct file_state now = file_state_of(&st);
    return !state_same_content(&now, &file->linked) &&
           !(file->is_touched && now.size == file->linked.size && file->linked.links > 1);
}

bool disk_drop_link(struct disk *disk, const struct run *run, struct store_name name,
                    const struct stat *only)
{
    int dir = disk_run(disk, run);
    struct stat st;
    if (only &&
        (fstatat(dir, name.text, &st, AT_SYMLINK_NOFOLLOW) < 0 || st.st_ino != only->st_ino))
        return false;
    return unlinkat(dir, name.text, 0) == 0;
}

static bool has_copy(struct disk *disk, const struct file *file)
{
    struct stat st;
    return fstatat(disk_run(disk, file->copied_by), name_of_copy(file->copy).text, &st,
                   AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(st.st_mode) && st.st_size == file->before.size;
}

bool disk_has_old(struct disk *disk, const struct file *file)
{
    if (file->is_lost || !file->is_known)
        return false;
    if (file->copied_by)
        return has_copy(disk, file);
    if (file->is_written)
        return false;
    if (file->type == S_IFDIR || file->type == S_IFIFO || file->type == S_IFSOCK ||
        (file->type == S_IFLNK && file->target))
        return true;
    return tree_name_of(file, NULL) || disk_find_link(disk, file, &(struct stat){ 0 }) >= 0;
}

int disk_open_old(struct disk *disk, const struct file *file)
{
    if (file->copied_by)
        return disk_open_file(disk_run(disk, file->copied_by), name_of_copy(file->copy).text);
    if (file->is_written || disk_link_is_stale(disk, file))
        return -ENOENT;
    const struct node *name = tree_name_of(file, NULL);
    if (name)
        return disk_open(disk, name->slot);
    return disk_open_file(disk_find_link(disk, file, &(struct stat){ 0 }),
                          name_of_link(&file->linked).text);
}

bool disk_matches_old(struct disk *disk, const struct file *file, const struct slot *slot)
{
    AUTO_FD int old = disk_open_old(disk, file);
    AUTO_FD int now = old < 0 ? old : disk_open(disk, slot);
    if (now < 0)
        return false;
    AUTO_MEM char *bytes = mem_resize(NULL, 2, CHUNK);
    for (;;) {
        ssize_t len = read(old, bytes, CHUNK);
        if (len < 0 || read(now, bytes + CHUNK, CHUNK) != len ||
            memcmp(bytes, bytes + CHUNK, (size_t)len) != 0)
            return false;
        if (len == 0)
            return true;
    }
}
