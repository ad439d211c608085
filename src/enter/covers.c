#include "enter/covers.h"

#include "base/fd.h"
#include "base/text.h"
#include "enter/extras/shelf.h"
#include "enter/mount_ops.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int covers_make_read_only(const char *path, struct err *err)
{
    AUTO_FD int tree = mount_clone(AT_FDCWD, path, err);
    if (tree == -ENOENT)
        return 0;
    if (tree < 0 || mount_restrict(tree, "", MOUNT_ATTR_RDONLY, err) < 0)
        return err_result(err);
    return mount_attach(fd_move(&tree), path, err);
}

static int cover(const struct plan *plan, int shelf, const struct mount_step *step, struct err *err)
{
    /* The shelf is init's own, and has no link to refuse. */
    int tree = sys_open_tree(shelf, shelf_name(plan, step), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (tree < 0)
        return err_set(err, EIO, "copy the cover of %s: %s", step->path, strerror(errno));
    if (!text_is(step->path, "/"))
        return mount_attach(tree, step->path, err);
    /* A mount on "/" is not seen by a process whose root is already there. */
    if (fchdir(tree) < 0 || mount_attach(tree, "/", err) < 0 || chroot(".") < 0)
        return err_sys(err, "hide /");
    return 0;
}

/* What has gone since the plan was made needs no step. */
static bool has_failed(int result)
{
    return result < 0 && result != -ENOENT;
}

int covers_pin(const struct plan *plan, struct err *err)
{
    vec_each (step, &plan->mounts)
        if (step->kind == MOUNT_PIN &&
            has_failed(mount_attach(mount_clone(AT_FDCWD, step->path, err), step->path, err)))
            return err_result(err);
    return 0;
}

int covers_apply(const struct plan *plan, struct err *err)
{
    const struct mount_step *steps = plan->mounts.items;
    /* What is to be shown again is copied once it is read-only, and before anything is hidden. */
    int *copies = arena_alloc(plan->arena, plan->mounts.len * sizeof *copies);
    for (size_t i = 0; i < plan->mounts.len; i++)
        if (steps[i].kind == MOUNT_READ_ONLY &&
            has_failed(covers_make_read_only(steps[i].path, err)))
            return err_result(err);
    for (size_t i = 0; i < plan->mounts.len; i++)
        if (steps[i].kind == MOUNT_REOPEN &&
            has_failed(copies[i] = mount_clone(AT_FDCWD, steps[i].path, err)))
            return err_result(err);

    AUTO_FD int shelf = open(SHELF, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < plan->mounts.len; i++) {
        int result = 0;
        if (steps[i].kind == MOUNT_HIDE || steps[i].kind == MOUNT_STAND_IN)
            result = cover(plan, shelf, &steps[i], err);
        if (steps[i].kind == MOUNT_REOPEN)
            result = mount_attach(copies[i], steps[i].path, err);
        if (steps[i].kind == MOUNT_OTHER)
            result = mount_attach(mount_clone(AT_FDCWD, steps[i].text, err), steps[i].path, err);
        if (has_failed(result))
            return result;
    }
    return 0;
}
