#include "enter/extras/shelf.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "enter/mount_ops.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLANK_DIR "dir"
#define BLANK_FILE "file"

enum {
    PASSABLE = 0100, /* a hidden directory that leads to something */
    DECOYS_MAX = 2000,
};

/* Steps are in path order, so the first that lies inside a cover comes straight after it. */
static bool is_blank(const struct plan *plan, const struct mount_step *step)
{
    ptrdiff_t index = step - plan->mounts.items;
    bool has_inside = (size_t)index + 1 < plan->mounts.len && step[1].within == index;
    return step->kind == MOUNT_HIDE && !has_inside && !text_is(step->path, plan->cwd);
}

const char *shelf_name(const struct plan *plan, const struct mount_step *step)
{
    if (is_blank(plan, step))
        return step->is_dir ? BLANK_DIR : BLANK_FILE;
    return arena_printf(plan->arena, "%td", step - plan->mounts.items);
}

static int prepare_inside(const struct plan *plan, int shelf, const struct mount_step *step,
                          struct err *err)
{
    const struct mount_step *hider = &plan->mounts.items[step->within];
    const char *top = shelf_name(plan, hider);
    const char *path = arena_printf(plan->arena, "%s/%s", top, path_below(step->path, hider->path));
    if (step->kind != MOUNT_LINK)
        return mount_make_point(shelf, path, step->is_dir, PASSABLE, err);
    if (mount_make_point(shelf, path_parent(plan->arena, path), true, PASSABLE, err) < 0)
        return err_result(err);
    if (symlinkat(step->text, shelf, path) < 0 && errno != EEXIST)
        return err_sys(err, "keep the link %s", step->path);
    return 0;
}

static int prepare(const struct plan *plan, int shelf, const struct mount_step *step,
                   struct err *err)
{
    const char *name = shelf_name(plan, step);
    switch (step->kind) {
    case MOUNT_HIDE:
        return is_blank(plan, step) ? 0
                                    : mount_make_point(shelf, name, step->is_dir, PASSABLE, err);
    case MOUNT_STAND_IN:
        errno = -file_replace(shelf, name, text_after(step->text, "#!") ? 0500 : 0400, step->text,
                              strlen(step->text));
        if (errno)
            return err_sys(err, "write the stand-in for %s", step->path);
        return step->within < 0 ? 0 : prepare_inside(plan, shelf, step, err);
    case MOUNT_REOPEN:
    case MOUNT_WAY:
    case MOUNT_LINK:
        return prepare_inside(plan, shelf, step, err);
    default:
        return 0;
    }
}

/* What else the real directory holds gets a name that is shut, so that it is refused, not absent.
 */
static void add_decoys(int shelf, const char *way, const char *real)
{
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, real);
    AUTO_FD int dir = openat(shelf, way, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    size_t count = 0;
    for (struct dirent *entry; listing && count++ < DECOYS_MAX && (entry = dir_next(listing));)
        if (entry->d_type == DT_REG)
            mknodat(dir, entry->d_name, S_IFREG, 0);
        else
            mkdirat(dir, entry->d_name, 0);
}

/* Steps are in path order, so the directories above the step before have had theirs. */
static void shut_the_rest(const struct plan *plan, int shelf, const struct mount_step *step)
{
    const struct mount_step *hider = &plan->mounts.items[step->within];
    const char *before = step - 1 == hider ? NULL : step[-1].path;
    for (const char *dir = step->path; !text_is(dir, hider->path);) {
        dir = path_parent(plan->arena, dir);
        if (before && path_below(before, dir) && !text_is(before, dir))
            return;
        add_decoys(shelf,
                   arena_printf(plan->arena, "%s/%s", shelf_name(plan, hider),
                                path_below(dir, hider->path)),
                   dir);
    }
}

int shelf_fill(const struct plan *plan, struct err *err)
{
    AUTO_FD int shelf = open(SHELF, O_PATH | O_CLOEXEC);
    if (mount_make_point(shelf, BLANK_DIR, true, 0, err) < 0 ||
        mount_make_point(shelf, BLANK_FILE, false, 0, err) < 0)
        return err_result(err);
    vec_each (step, &plan->mounts)
        if (prepare(plan, shelf, step, err) < 0)
            return err_result(err);
    vec_each (step, &plan->mounts)
        if (step->within >= 0)
            shut_the_rest(plan, shelf, step);
    return 0;
}
