/* entries: making and removing names.
 *
 * What would fail anyway, such as a mkdir of a directory that exists, gets the kernel's error and
 * is not reported as a denial. */
#include "broker/handlers.h"
#include "broker/judge.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int find(const struct call *call, struct place *place)
{
    int result = resolve_argument(call, (int)call->args[0], call->args[1], RESOLVE_ENTRY, place);
    return judge_failure(call, place, "write", result);
}

/* Finds and judges a name that is about to be made. */
static int prepare(const struct call *call, struct place *place, struct write_query query)
{
    int result = find(call, place);
    if (result < 0)
        return result;
    if (place->exists)
        return -EEXIST;
    query.path = place->path.data;
    result = judge_query(call, query);
    if (result < 0)
        return result;
    return query.change == CHANGE_SYMLINK ? call_confirm(call) : call_confirm_creation(call);
}

int on_mkdir(const struct call *call)
{
    AUTO_PLACE(place);
    int result = prepare(call, &place,
                         (struct write_query){ .change = CHANGE_MAKE_DIR,
                                               .is_dir = true,
                                               .is_private = !(call->args[2] & 077) });
    if (result < 0)
        return result;
    return mkdirat(place.dir, place.typed, (mode_t)call->args[2]) < 0 ? -errno : 0;
}

int on_mknod(const struct call *call)
{
    mode_t mode = (uint16_t)call->args[2];
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return -EPERM;
    AUTO_PLACE(place);
    int result = prepare(call, &place, (struct write_query){ .change = CHANGE_FILE });
    if (result == 0)
        result = judge_mode(call, &place, mode, 0);
    if (result < 0)
        return result;
    return mknodat(place.dir, place.typed, mode, 0) < 0 ? -errno : 0;
}

int on_symlink(const struct call *call)
{
    char target[PATH_MAX];
    AUTO_PLACE(place);
    int result = call_read_string(call, call->args[2], target, sizeof target);
    if (result == 0 && !*target)
        result = -ENOENT;
    if (result == 0)
        result = prepare(call, &place,
                         (struct write_query){ .change = CHANGE_SYMLINK, .link_target = target });
    if (result < 0)
        return result;
    return symlinkat(target, place.dir, place.typed) < 0 ? -errno : 0;
}

int on_unlink(const struct call *call)
{
    int flags = (int)call->args[2];
    if (flags & ~AT_REMOVEDIR)
        return -EINVAL;
    AUTO_PLACE(place);
    int result = find(call, &place);
    if (result < 0 || !place.exists)
        return result < 0 ? result : -ENOENT;
    /* Judged as what the call can remove, since that is what may be there by then. */
    bool is_dir = flags & AT_REMOVEDIR;
    if (!place.dots && is_dir != S_ISDIR(place.st.st_mode) &&
        faccessat(place.dir, ".", W_OK, 0) == 0)
        return is_dir ? -ENOTDIR : -EISDIR;
    result = judge_entry(call, &place, CHANGE_REMOVE, is_dir);
    if (result == 0)
        result = call_confirm(call);
    if (result < 0)
        return result;
    return unlinkat(place.dir, place.typed, flags) < 0 ? -errno : 0;
}
