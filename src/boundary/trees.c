#include "boundary/trees.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

static int clear(int dir, const char *name, struct err *err)
{
    errno = -tree_remove(dir, name);
    return errno ? err_sys(err, "remove %s", name) : 0;
}

static int empty(int dir, struct err *err)
{
    AUTO_DIR DIR *listing = dir_open(dir, ".");
    for (struct dirent *entry; listing && (entry = dir_next(listing));)
        if (clear(dir, entry->d_name, err) < 0)
            return err_result(err);
    return errno ? err_sys(err, "list a layer") : 0;
}

/* A whiteout hides what lower layers have, and never what its own layer brings. */
static int apply_whiteouts(int dir, const char *name, int root, struct err *err)
{
    AUTO_DIR DIR *layer = dir_open(dir, name);
    for (struct dirent *entry; layer && (entry = dir_next(layer));) {
        const char *hidden = text_after(entry->d_name, WHITEOUT);
        if (!hidden)
            continue;
        if (!*hidden || text_is(hidden, ".") || text_is(hidden, ".."))
            return err_set(err, EINVAL, "the whiteout %s names no entry", entry->d_name);
        if ((text_is(entry->d_name, OPAQUE) ? empty(root, err) : clear(root, hidden, err)) < 0)
            return err_result(err);
    }
    return errno ? err_sys(err, "list a layer") : 0;
}

static int change_dir(int *dir, const char *name)
{
    AUTO_FD int old = *dir;
    *dir = openat(old, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return *dir;
}

/* `*to` is where the entry goes. It moves into a directory along with the walk. */
static int lay_entry(struct walk *walk, int *to, struct err *err)
{
    const char *name = walk->name;
    if (!walk_stat(walk))
        return err_sys(err, "look at %s", name);
    if (!S_ISDIR(walk->type)) {
        if (clear(*to, name, err) < 0)
            return err_result(err);
        return linkat(walk->dir, name, *to, name, 0) < 0 ? err_sys(err, "link %s", name) : 0;
    }
    unlinkat(*to, name, 0);
    mkdirat(*to, name, 0700);
    mode_t mode = (walk->st.st_mode & (ACCESSPERMS | S_ISVTX)) | S_IRWXU;
    if (change_dir(to, name) < 0 || (walk->depth > 0 && fchmod(*to, mode) < 0))
        return err_sys(err, "make the directory %s", name);
    errno = -walk_enter(walk);
    return errno ? err_sys(err, "list a layer") : apply_whiteouts(walk->dir, name, *to, err);
}

static int leave_dir(const struct walk *walk, int *to, struct err *err)
{
    errno = -walk->error;
    if (errno || (walk->depth > 0 && change_dir(to, "..") < 0))
        return err_sys(err, "list a layer");
    return 0;
}

int tree_lay(int layer, int root, struct err *err)
{
    AUTO_FD int to = fcntl(root, F_DUPFD_CLOEXEC, 0);
    AUTO_WALK struct walk walk = walk_at(layer, ".", ".");
    walk.depth_max = TREE_DEPTH_MAX;
    while (walk_step(&walk))
        if (!text_after(walk.name, WHITEOUT) &&
            (walk.is_back ? leave_dir(&walk, &to, err) : lay_entry(&walk, &to, err)) < 0)
            return err_result(err);
    return 0;
}
