#include "survey/held.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "policy/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>

const struct held_file *held_find(const struct held_files *files, const struct stat *st)
{
    for (size_t i = 0; i < files->len; i++)
        if (files->items[i].inode == st->st_ino && files->items[i].device == st->st_dev)
            return &files->items[i];
    return NULL;
}

/* Most descriptors are left for other work. */
static bool has_room(const struct held_files *files)
{
    struct rlimit limit;
    return files->len < HELD_FILES_MAX && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           files->len < limit.rlim_cur / 4;
}

static bool hides(const struct policy *policy, const char *path)
{
    return policy_decide_read(policy, path).verdict != VERDICT_ALLOW ||
           policy_find_stand_in(policy, path) || strings_have(&policy->credentials.mixed, path);
}

bool held_add(struct held_files *files, const struct policy *policy, const char *path)
{
    AUTO_FD int fd = has_room(files) ? open(path, O_PATH | O_CLOEXEC) : -1;
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || !(S_ISREG(st.st_mode) || S_ISDIR(st.st_mode)) ||
        held_find(files, &st) || !hides(policy, path))
        return false;
    files->items[files->len++] =
        (struct held_file){ mem_strdup(path), st.st_dev, st.st_ino, fd_move(&fd) };
    return true;
}

static void release(struct held_files *files, struct held_file *file)
{
    fd_drop(&file->fd);
    free(file->path);
    *file = files->items[--files->len];
}

void held_release_removed(struct held_files *files)
{
    struct stat st;
    for (size_t i = files->len; i-- > 0;)
        if (fstat(files->items[i].fd, &st) == 0 && st.st_nlink == 0)
            release(files, &files->items[i]);
}

void held_release_all(struct held_files *files)
{
    while (files->len > 0)
        release(files, files->items);
}
