#include "undo/steps.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/walk.h"
#include "journal/extras.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void spot_drop(struct spot *spot)
{
    fd_drop(&spot->entry.dir);
    buf_free(&spot->path);
}

/* A step is described to the journal, committed, made and settled. */
static bool may_go_on(struct steps *steps, const struct spot *spot)
{
    int result = steps->has_stopped ? -ECANCELED : journal_commit(steps->journal);
    if (result == 0)
        result = journal_loss(steps->journal);
    if (result == 0)
        return true;
    journal_settle(steps->journal, false);
    if (!steps->has_stopped)
        err_format(steps->err, -result, "stopped at %s, since what is there now cannot be kept: %s",
                   spot->path.data, strerror(-result));
    steps->has_stopped = true;
    return false;
}

static int settle(struct steps *steps, int returned)
{
    int result = returned < 0 ? -errno : returned;
    journal_settle(steps->journal, result >= 0);
    return result;
}

int spot_look(struct spot *spot)
{
    spot->entry.st = NULL;
    if (fstatat(spot->entry.dir, spot->entry.name, &spot->st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -errno;
    spot->entry.st = &spot->st;
    return 0;
}

int step_set_mode(struct steps *steps, struct spot *spot, mode_t mode)
{
    journal_touch(steps->journal, &spot->entry);
    if (!may_go_on(steps, spot))
        return -ECANCELED;
    return settle(
        steps, fchmodat(spot->entry.dir, spot->entry.name, mode & ALLPERMS, AT_SYMLINK_NOFOLLOW));
}

static int set_time(struct steps *steps, struct spot *spot, const struct file_state *state)
{
    struct timespec times[2] = { { .tv_nsec = UTIME_OMIT },
                                 { state->mtime_seconds, state->mtime_nanoseconds } };
    if (!may_go_on(steps, spot))
        return -ECANCELED;
    return settle(steps, utimensat(spot->entry.dir, spot->entry.name, times, AT_SYMLINK_NOFOLLOW));
}

int step_wind_back(struct steps *steps, struct spot *spot, const struct file_state *state)
{
    journal_note(steps->journal, &spot->entry);
    return set_time(steps, spot, state);
}

static void open_to_owner(struct steps *steps, struct spot *spot)
{
    if (faccessat(spot->entry.dir, spot->entry.name, W_OK, 0) < 0 && errno == EACCES)
        step_set_mode(steps, spot, spot->st.st_mode | S_IWUSR);
}

static int set_extras(struct steps *steps, struct spot *spot, const char *extras)
{
    AUTO_BUF struct buf now = { 0 };
    if (!extras || !(S_ISREG(spot->st.st_mode) || S_ISDIR(spot->st.st_mode)) ||
        (extras_read(spot->entry.dir, spot->entry.name, -1, &now) &&
         text_is(buf_str(&now), extras)))
        return 0;
    journal_touch_extras(steps->journal, &spot->entry);
    if (!may_go_on(steps, spot))
        return -ECANCELED;
    settle(steps, 0); /* it may fail half-way */
    open_to_owner(steps, spot);
    int result = extras_write(spot->entry.dir, spot->entry.name, extras);
    spot_look(spot);
    return result;
}

/* Only root can give a file away, so for others this is as far as it goes. */
static void set_owner(struct steps *steps, struct spot *spot, const struct file_state *state)
{
    uid_t user = state->user == NOBODY ? spot->st.st_uid : state->user;
    gid_t group = state->group == NOBODY ? spot->st.st_gid : state->group;
    if (user == spot->st.st_uid && group == spot->st.st_gid)
        return;
    journal_touch(steps->journal, &spot->entry);
    if (may_go_on(steps, spot))
        settle(steps,
               fchownat(spot->entry.dir, spot->entry.name, user, group, AT_SYMLINK_NOFOLLOW));
    spot_look(spot);
}

int step_set_metadata(struct steps *steps, struct spot *spot, const struct file_state *state,
                      const char *extras)
{
    int result = spot_look(spot);
    if (result < 0 || !spot->entry.st)
        return result < 0 ? result : -ENOENT;
    set_owner(steps, spot, state);
    int of_extras = set_extras(steps, spot, extras);
    struct file_state now = file_state_of(&spot->st);
    if (now.mode != state->mode && !S_ISLNK(now.mode))
        result = step_set_mode(steps, spot, state->mode);
    if (result == 0 && !state_same_time(&now, state)) {
        journal_touch(steps->journal, &spot->entry);
        result = set_time(steps, spot, state);
    }
    return result < 0 ? result : of_extras;
}

int step_make(struct steps *steps, struct spot *spot, mode_t mode, const char *target)
{
    int dir = spot->entry.dir;
    const char *name = spot->entry.name;
    journal_create(steps->journal, &spot->entry, mode & S_IFMT);
    if (!may_go_on(steps, spot))
        return -ECANCELED;
    if (S_ISDIR(mode))
        return settle(steps, mkdirat(dir, name, mode & ACCESSPERMS));
    if (S_ISLNK(mode))
        return settle(steps, symlinkat(target ? target : "", dir, name));
    return settle(steps, mknodat(dir, name, mode, 0));
}

int step_remove(struct steps *steps, struct spot *spot)
{
    journal_remove(steps->journal, &spot->entry);
    if (!may_go_on(steps, spot))
        return -ECANCELED;
    if (!S_ISDIR(spot->st.st_mode))
        return settle(steps, unlinkat(spot->entry.dir, spot->entry.name, 0));
    disk_forget(steps->disk);
    return settle(steps, unlinkat(spot->entry.dir, spot->entry.name, AT_REMOVEDIR));
}

int step_remove_all(struct steps *steps, struct spot *spot)
{
    AUTO_WALK struct walk walk = walk_at(spot->entry.dir, spot->entry.name, spot->path.data);
    while (!steps->has_stopped && walk_step(&walk)) {
        if ((!walk.is_back && walk_enter(&walk) == 0) || walk.depth == 0)
            continue;
        struct spot below = {
            .entry = { .dir = walk.dir, .object = -1, .name = walk.name, .path = walk_path(&walk) }
        };
        below.path = walk.path;
        if (spot_look(&below) == 0 && below.entry.st)
            step_remove(steps, &below);
    }
    return step_remove(steps, spot);
}

int step_remove_spare(struct steps *steps, struct spot *spot)
{
    journal_remove_spare(steps->journal, &spot->entry);
    if (!may_go_on(steps, spot))
        return -ECANCELED;
    return settle(steps, unlinkat(spot->entry.dir, spot->entry.name, 0));
}

int step_write(struct steps *steps, struct spot *spot, int old)
{
    int result = spot_look(spot);
    if (result < 0 || !spot->entry.st || !S_ISREG(spot->st.st_mode))
        return result < 0 ? result : -ESTALE;
    open_to_owner(steps, spot);
    journal_write(steps->journal, &spot->entry);
    if (!may_go_on(steps, spot))
        return -ECANCELED;
    AUTO_FD int fd =
        settle(steps, openat(spot->entry.dir, spot->entry.name,
                             O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat st;
    if (fd < 0)
        return fd;
    if (fstat(fd, &st) < 0 || st.st_ino != spot->st.st_ino || st.st_dev != spot->st.st_dev)
        return -ESTALE;
    /* Not emptied first, after which ext4 would write each file out as it is closed. */
    if (fstat(old, &st) < 0 || ftruncate(fd, st.st_size) < 0)
        return -errno;
    return journal_copy_bytes(old, fd);
}

int step_link(struct steps *steps, const struct journal_entry *from, struct spot *to)
{
    journal_link(steps->journal, from, &to->entry);
    if (!may_go_on(steps, to))
        return -ECANCELED;
    return settle(steps, linkat(from->dir, from->name, to->entry.dir, to->entry.name, 0));
}

void step_note_link(struct steps *steps, struct spot *spot, enum record_flag what, uint64_t run)
{
    journal_note_link(steps->journal, &spot->entry, what, run);
    if (may_go_on(steps, spot))
        settle(steps, 0);
}

int step_move(struct steps *steps, struct spot *from, struct spot *to)
{
    journal_move(steps->journal, &from->entry, &to->entry);
    if (!may_go_on(steps, from))
        return -ECANCELED;
    int result = renameat2(from->entry.dir, from->entry.name, to->entry.dir, to->entry.name,
                           RENAME_NOREPLACE);
    if (result < 0 && errno == EINVAL) /* as NFS answers to any flag */
        result = renameat(from->entry.dir, from->entry.name, to->entry.dir, to->entry.name);
    return settle(steps, result);
}
