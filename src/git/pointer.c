#include "git/pointer.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

const char *git_pointer_read(struct arena *arena, const char *dir, const char *name,
                             const char *prefix)
{
    AUTO_BUF struct buf line = { 0 };
    if (file_read(AT_FDCWD, path_join(arena, dir, name), PATH_MAX, &line) < 0 || line.len == 0)
        return NULL;
    buf_truncate(&line, strcspn(line.data, "\r\n"));
    const char *target = text_after(line.data, prefix);
    return target ? path_resolve(arena, dir, target, NULL) : NULL;
}

struct git_dirs git_pointer_dirs(struct arena *arena, const char *own)
{
    const char *common = own ? git_pointer_read(arena, own, "commondir", "") : NULL;
    /* `git worktree add` has not written that file yet. */
    if (own && !common && text_is(path_leaf(path_parent(arena, own)), "worktrees"))
        common = path_join(arena, own, "../..");
    return (struct git_dirs){ own, common ? common : own };
}

struct git_dirs git_pointer_follow(struct arena *arena, const char *root)
{
    struct stat st;
    if (stat(path_join(arena, root, ".git"), &st) < 0)
        return (struct git_dirs){ 0 };
    return git_pointer_dirs(arena, S_ISDIR(st.st_mode)
                                       ? path_resolve(arena, root, ".git", NULL)
                                       : git_pointer_read(arena, root, ".git", "gitdir: "));
}

enum checkout git_pointer_checkout(void *context, const char *path, size_t len)
{
    AUTO_BUF struct buf dot = { 0 };
    struct stat st;
    (void)context;
    buf_printf(&dot, "%.*s/.git", (int)len, path);
    if (!path_may_exist(dot.data, &st))
        return CHECKOUT_NONE;
    return S_ISREG(st.st_mode) ? CHECKOUT_LINKED : CHECKOUT_CLONE;
}

bool git_pointer_is_bare(void *context, const char *path, size_t len)
{
    static const char *const names[] = { "HEAD", "objects", "refs" };
    AUTO_BUF struct buf entry = { 0 };
    struct stat st;
    (void)context;
    for (size_t i = 0; i < COUNT(names); i++) {
        buf_truncate(&entry, 0);
        buf_printf(&entry, "%.*s/%s", (int)len, path, names[i]);
        if (!path_may_exist(entry.data, &st))
            return false;
    }
    return true;
}
