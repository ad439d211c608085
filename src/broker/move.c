/* move: rename and link, which must never give a file a name with more access than it had. */
#include "base/fd.h"
#include "base/path.h"
#include "broker/git_files.h"
#include "broker/handlers.h"
#include "broker/judge.h"
#include "broker/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <unistd.h>

/* Each writable root is a mount of its own, and the kernel links and renames only within one. So
 * the same file is found again through the host's mounts. */
static int find_on_host(const struct call *call, const char *path, int ours)
{
    int root = call->broker->config.host_root;
    if (root < 0)
        return -EXDEV;
    AUTO_FD int fd =
        fd_open_resolve(root, path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS | RESOLVE_IN_ROOT);
    struct stat here, there;
    if (fd < 0 || fstat(ours, &here) < 0 || fstat(fd, &there) < 0 ||
        !inode_is((struct inode){ here.st_dev, here.st_ino }, &there))
        return -EXDEV;
    return fd_move(&fd);
}

static int find_dir_on_host(const struct call *call, const struct place *place)
{
    return find_on_host(call, path_parent(call->arena, place->path.data), place->dir);
}

static int find(const struct call *call, size_t first, unsigned flags, struct place *place)
{
    int result =
        resolve_argument(call, (int)call->args[first], call->args[first + 1], flags, place);
    return judge_failure(call, place, "write", result);
}

static int judge_rename(const struct call *call, const struct place *from, const struct place *to,
                        unsigned flags)
{
    /* The kernel refuses to move a directory into itself, or over one of its ancestors. */
    const char *down = path_below(to->path.data, from->path.data);
    const char *up = path_below(from->path.data, to->path.data);
    if (down && *down)
        return -EINVAL;
    if (up && *up)
        return flags & RENAME_EXCHANGE ? -EINVAL : -ENOTEMPTY;

    int result = tree_judge_move(call, from, to->path.data);
    if (result < 0 || !to->exists)
        return result;
    if (flags & RENAME_EXCHANGE)
        return tree_judge_move(call, to, from->path.data);
    return judge_entry(call, to, CHANGE_REMOVE, S_ISDIR(to->st.st_mode));
}

static int rename_judged(const struct call *call, const struct place *from, const struct place *to,
                         unsigned flags)
{
    if (renameat2(from->dir, from->typed, to->dir, to->typed, flags) == 0)
        return 0;
    if (errno != EXDEV)
        return -errno;
    AUTO_FD int from_dir = find_dir_on_host(call, from);
    AUTO_FD int to_dir = find_dir_on_host(call, to);
    if (from_dir < 0 || to_dir < 0)
        return -EXDEV;
    return renameat2(from_dir, from->typed, to_dir, to->typed, flags) < 0 ? -errno : 0;
}

/* Fails where the kernel would, and in its order. */
static int find_both(const struct call *call, unsigned flags, struct place *from, struct place *to)
{
    int first = find(call, 0, RESOLVE_ENTRY, from);
    if (first < 0 && !place_has_long_name(from, first))
        return first;
    int second = find(call, 2, RESOLVE_ENTRY, to);
    if (second < 0 && !place_has_long_name(to, second))
        return second;
    if (from->dots || to->dots)
        return !from->dots && flags == RENAME_NOREPLACE ? -EEXIST : -EBUSY;
    if (!from->exists)
        return first < 0 ? first : -ENOENT;
    if (second < 0 || (flags == RENAME_EXCHANGE && !to->exists))
        return second < 0 ? second : -ENOENT;
    if (flags == RENAME_NOREPLACE && to->exists)
        return -EEXIST;
    if (!S_ISDIR(from->st.st_mode) && (from->slash || (to->slash && flags != RENAME_EXCHANGE)))
        return -ENOTDIR;
    return flags == RENAME_EXCHANGE && to->slash && !S_ISDIR(to->st.st_mode) ? -ENOTDIR : 0;
}

int on_rename(const struct call *call)
{
    unsigned flags = (unsigned)call->args[4];
    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    AUTO_PLACE(from);
    AUTO_PLACE(to);
    int result = find_both(call, flags, &from, &to);
    if (result == 0)
        result = call_confirm(call);
    if (result < 0 || (flags != RENAME_EXCHANGE && git_files_rename(call, &from, &to, &result)))
        return result;
    result = judge_rename(call, &from, &to, flags);
    if (result == 0)
        result = rename_judged(call, &from, &to, flags);
    if (result == 0 && (S_ISDIR(from.st.st_mode) || flags == RENAME_EXCHANGE))
        git_files_moved(call);
    return result;
}

static int link_pinned(int object, int dir, const char *name)
{
    return linkat(AT_FDCWD, fd_name(object).text, dir, name, AT_SYMLINK_FOLLOW) < 0 ? -errno : 0;
}

static int link_judged(const struct call *call, const struct place *from, const struct place *to)
{
    int result = link_pinned(from->object, to->dir, to->typed);
    if (result != -EXDEV)
        return result;
    AUTO_FD int object = find_on_host(call, from->path.data, from->object);
    AUTO_FD int dir = find_dir_on_host(call, to);
    return object < 0 || dir < 0 ? -EXDEV : link_pinned(object, dir, to->typed);
}

/* A second name would make a file writable that was not. Programs take EXDEV as the cue to copy,
 * so a file that is merely outside the writable paths gets that, and no report. */
static int judge_source(const struct call *call, const struct place *from)
{
    if (!from->unlinked) {
        struct decision decision = judge_decide(
            call, (struct write_query){ .path = from->path.data, .change = CHANGE_FILE });
        if (decision.verdict != VERDICT_ALLOW && !decision.rule)
            return -EXDEV;
    }
    return judge_change(call, from);
}

int on_link(const struct call *call)
{
    uint64_t flags = call->args[4];
    if (flags & ~(uint64_t)(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    AUTO_PLACE(from);
    AUTO_PLACE(to);
    int result = find(call, 0,
                      (flags & AT_SYMLINK_FOLLOW ? RESOLVE_FOLLOW : 0) |
                          (flags & AT_EMPTY_PATH ? RESOLVE_EMPTY : 0),
                      &from);
    if (result == 0)
        result = place_pin(&from);
    if (result == 0)
        result = find(call, 2, RESOLVE_ENTRY, &to);
    if (result < 0 || to.exists)
        return result < 0 ? result : -EEXIST;

    result = judge_source(call, &from);
    if (result == 0)
        result = tree_judge_arrival(call, &from, to.path.data);
    if (result == 0)
        result = call_confirm(call);
    return result < 0 ? result : link_judged(call, &from, &to);
}
