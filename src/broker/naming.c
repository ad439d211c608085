#include "broker/naming.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define DELETED " (deleted)"

static int ask_kernel(const struct broker *broker, int fd, struct buf *path, bool *unlinked)
{
    char number[12], text[PATH_MAX];
    snprintf(number, sizeof number, "%d", fd);
    ssize_t len = readlinkat(broker->own_fds, number, text, sizeof text);
    if (len < 0)
        return -errno;
    buf_truncate(path, 0);
    buf_add(path, text, (size_t)len);
    *unlinked = text[0] != '/';
    if (*unlinked || !text_ends(path->data, DELETED))
        return 0;

    /* A file can really have such a name. If that cannot be told, neither reading is safe. */
    struct stat held, named;
    if (fstat(fd, &held) < 0)
        return -errno;
    if (held.st_nlink > 0) {
        int found = lstat(path->data, &named);
        if (found < 0 && errno != ENOENT && errno != ENOTDIR)
            return -errno;
        if (found == 0 && inode_is((struct inode){ held.st_dev, held.st_ino }, &named))
            return 0;
    }
    buf_truncate(path, path->len - strlen(DELETED));
    *unlinked = true;
    return 0;
}

/* Moves `*dir` to its parent, and gives the name that it has there. */
static int climb(struct arena *arena, int *dir, struct strings *names)
{
    struct stat self, st;
    AUTO_DIR DIR *parent = dir_open(*dir, "..");
    if (!parent || fstat(*dir, &self) < 0)
        return errno == ENOTDIR ? -ENAMETOOLONG : -errno;
    for (struct dirent *entry; (entry = dir_next(parent));) {
        if (fstatat(dirfd(parent), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
            !inode_is((struct inode){ self.st_dev, self.st_ino }, &st))
            continue;
        vec_push(arena, names, arena_strdup(arena, entry->d_name));
        fd_drop(dir);
        *dir = fcntl(dirfd(parent), F_DUPFD_CLOEXEC, 0);
        return *dir < 0 ? -errno : 0;
    }
    return -ENOENT;
}

int naming_find(const struct broker *broker, int fd, struct buf *path, bool *unlinked)
{
    int result = ask_kernel(broker, fd, path, unlinked);
    if (result != -ENAMETOOLONG)
        return result;

    AUTO_ARENA struct arena arena = { 0 };
    struct strings names = { 0 };
    AUTO_FD int dir = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    while (result == -ENAMETOOLONG) {
        int climbed = climb(&arena, &dir, &names);
        if (climbed < 0)
            return climbed;
        result = ask_kernel(broker, dir, path, unlinked);
    }
    while (result == 0 && names.len > 0)
        path_push(path, names.items[--names.len]);
    return result;
}
