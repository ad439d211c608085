/* entries: the handlers that make, remove and move names.
 *
 * What would fail anyway, such as a mkdir of a directory that exists, gets the kernel's error, in
 * the kernel's order, and is not reported as a denial. */
#include "base/path.h"
#include "broker/apply.h"
#include "broker/handlers.h"
#include "broker/judge.h"
#include "broker/warming.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum which_path {
    FIRST_PATH,
    SECOND_PATH,
};

static int find(const struct call *call, enum which_path which, unsigned flags, struct place *place)
{
    const struct arguments *args = &call->args;
    int result = which == FIRST_PATH
                     ? resolve_argument(call, args->fd, args->path, flags, place)
                     : resolve_argument(call, args->new_fd, args->new_path, flags, place);
    return call_refuse(call, judge_failure(call, place, ACCESS_WRITE, result));
}

static int make_name(const struct call *call, enum which_path which, struct file_change change)
{
    AUTO_PLACE(place);
    int result = find(call, which, RESOLVE_ENTRY, &place);
    if (result < 0)
        return result;
    if (place.exists)
        return warming_frees(call, &place) ? CALL_AGAIN : -EEXIST;
    change.at = &place;
    return perform(call, &change);
}

int on_mkdir(const struct call *call)
{
    return make_name(call, FIRST_PATH,
                     (struct file_change){ .kind = MAKE_DIR, .mode = call->args.mode });
}

int on_mknod(const struct call *call)
{
    mode_t mode = (uint16_t)call->args.mode;
    bool is_whiteout = S_ISCHR(mode) && call->args.device == 0;
    if (is_whiteout || !(S_ISCHR(mode) || S_ISBLK(mode)))
        return make_name(call, FIRST_PATH, (struct file_change){ .kind = MAKE_NODE, .mode = mode });
    AUTO_PLACE(place);
    int result = find(call, FIRST_PATH, RESOLVE_ENTRY, &place);
    if (result < 0)
        return result;
    if (place.exists)
        return -EEXIST;
    return -EPERM;
}

int on_symlink(const struct call *call)
{
    char target[PATH_MAX];
    int result = call_read_string(call, call->args.text, target, sizeof target);
    if (result < 0)
        return result;
    if (!*target)
        return -ENOENT;
    return make_name(call, FIRST_PATH,
                     (struct file_change){ .kind = MAKE_SYMLINK, .target = target });
}

int on_link(const struct call *call)
{
    int flags = call->args.flags;
    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    if (!(flags & AT_SYMLINK_FOLLOW))
        flags |= AT_SYMLINK_NOFOLLOW;
    AUTO_PLACE(from);
    int result = find(call, FIRST_PATH, resolve_flags_of(flags), &from);
    if (result == 0)
        result = place_pin(&from);
    if (result < 0)
        return result;
    return make_name(call, SECOND_PATH, (struct file_change){ .kind = MAKE_LINK, .from = &from });
}

int on_unlink(const struct call *call)
{
    int flags = call->args.flags;
    if (flags & ~AT_REMOVEDIR)
        return -EINVAL;
    AUTO_PLACE(place);
    int result = find(call, FIRST_PATH, RESOLVE_ENTRY, &place);
    if (result < 0)
        return result;
    if (!place.exists)
        return -ENOENT;
    bool is_dir = flags & AT_REMOVEDIR;
    if (!place.dots && is_dir != S_ISDIR(place.st.st_mode) &&
        faccessat(place.dir, ".", W_OK, 0) == 0)
        return is_dir ? -ENOTDIR : -EISDIR;
    return perform(call,
                   &(struct file_change){ .kind = REMOVE_NAME, .at = &place, .flags = flags });
}

static int find_both(const struct call *call, int flags, struct place *from, struct place *to)
{
    int first = find(call, FIRST_PATH, RESOLVE_ENTRY, from);
    if (first < 0 && !place_has_long_name(from, first))
        return first;
    int second = find(call, SECOND_PATH, RESOLVE_ENTRY, to);
    if (second < 0 && !place_has_long_name(to, second))
        return second;
    if (from->dots)
        return -EBUSY;
    if (to->dots)
        return flags == RENAME_NOREPLACE ? -EEXIST : -EBUSY;
    if (first < 0)
        return first;
    if (from->exists)
        return second;
    return -ENOENT;
}

static bool is_inside(const struct place *inner, const struct place *outer)
{
    const char *rest = path_below(inner->path.data, outer->path.data);
    return rest && *rest;
}

static int check_rename(int flags, const struct place *from, const struct place *to)
{
    bool swaps = flags == RENAME_EXCHANGE;
    if (swaps && !to->exists)
        return -ENOENT;
    if (flags == RENAME_NOREPLACE && to->exists)
        return -EEXIST;
    if (!S_ISDIR(from->st.st_mode) && (from->slash || (to->slash && !swaps)))
        return -ENOTDIR;
    if (swaps && to->slash && !S_ISDIR(to->st.st_mode))
        return -ENOTDIR;
    if (is_inside(to, from))
        return -EINVAL;
    if (is_inside(from, to))
        return swaps ? -EINVAL : -ENOTEMPTY;
    return 0;
}

int on_rename(const struct call *call)
{
    int flags = call->args.flags;
    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    AUTO_PLACE(from);
    AUTO_PLACE(to);
    int result = find_both(call, flags, &from, &to);
    if (result == 0)
        result = check_rename(flags, &from, &to);
    if (result < 0)
        return result;
    struct file_change change = { .kind = MOVE_NAME, .at = &to, .from = &from, .flags = flags };
    if (flags == RENAME_EXCHANGE)
        change.kind = SWAP_NAMES;
    return perform(call, &change);
}
