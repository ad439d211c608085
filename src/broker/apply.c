#include "broker/apply.h"

#include "base/fd.h"
#include "base/path.h"
#include "broker/ask/errands.h"
#include "broker/ask/parking.h"
#include "broker/claims.h"
#include "broker/decide.h"
#include "broker/git/git_operations.h"
#include "broker/hostview/liveness.h"
#include "broker/judge.h"
#include "broker/planting.h"
#include "broker/recording.h"
#include "broker/warming.h"
#include "record/tmp_names.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>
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
    if (fd_same_file(fd, ours))
        return fd_move(&fd);
    return -EXDEV;
}

static int find_dir_on_host(const struct call *call, const struct place *place)
{
    return find_on_host(call, path_parent(call->arena, place->path.data), place->dir);
}

static int move(const struct call *call, const struct place *from, const struct place *to,
                unsigned flags)
{
    int result = sys_result(renameat2(from->dir, from->typed, to->dir, to->typed, flags));
    if (result != -EXDEV)
        return result;
    AUTO_FD int from_dir = find_dir_on_host(call, from);
    AUTO_FD int to_dir = find_dir_on_host(call, to);
    if (from_dir < 0 || to_dir < 0)
        return -EXDEV;
    return sys_result(renameat2(from_dir, from->typed, to_dir, to->typed, flags));
}

static int link_pinned(int object, int dir, const char *name)
{
    return sys_result(linkat(AT_FDCWD, fd_name(object).text, dir, name, AT_SYMLINK_FOLLOW));
}

static int make_link(const struct call *call, const struct place *from, const struct place *to)
{
    int result = link_pinned(from->object, to->dir, to->typed);
    if (result != -EXDEV)
        return result;
    AUTO_FD int object = find_on_host(call, from->path.data, from->object);
    AUTO_FD int dir = find_dir_on_host(call, to);
    if (object < 0 || dir < 0)
        return -EXDEV;
    return link_pinned(object, dir, to->typed);
}

static int make_socket(const struct call *call, const struct file_change *change)
{
    if (fchdir(change->bind.dir) < 0)
        return -errno;
    int result = sys_result(bind(change->bind.socket, change->bind.address, change->bind.len));
    if (fchdir(call->broker->own_fds) < 0)
        call_give_up("enter /proc/self/fd");
    return result;
}

static int set_flags(const struct file_change *change)
{
    const struct place *at = change->at;
    if (!S_ISREG(at->st.st_mode) && !S_ISDIR(at->st.st_mode))
        return -ENOTTY;
    AUTO_FD int fd = fd_reopen(fd_name(at->object), O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return fd;
    return sys_result(ioctl(fd, change->inode_flags.request, &change->inode_flags.argument));
}

static int make(const struct call *call, const struct file_change *change)
{
    const struct place *at = change->at;
    int flags = change->flags;
    switch (change->kind) {
    case MAKE_FILE:
        return sys_result(openat(at->dir, at->name, flags | O_EXCL | O_CLOEXEC, change->mode));
    case MAKE_DIR:
        return sys_result(mkdirat(at->dir, at->typed, change->mode));
    case MAKE_NODE:
        return sys_result(mknodat(at->dir, at->typed, change->mode, 0));
    case MAKE_SYMLINK:
        return sys_result(symlinkat(change->target, at->dir, at->typed));
    case MAKE_SOCKET:
        return make_socket(call, change);
    case MAKE_LINK:
        return make_link(call, change->from, at);
    case REMOVE_NAME:
        return sys_result(unlinkat(at->dir, at->typed, flags));
    case MOVE_NAME:
        return move(call, change->from, at, (unsigned)flags);
    case SWAP_NAMES:
        return move(call, change->from, at, RENAME_EXCHANGE);
    case REPLACE_FILE:
        return file_replace(at->dir, at->name, change->mode, change->bytes.data, change->bytes.len);
    case MAKE_NAMELESS:
        return sys_result(
            open(fd_name(at->object).text, (flags & ~O_NOFOLLOW) | O_CLOEXEC, change->mode));
    case OPEN_TO_WRITE:
        return place_open(at, flags);
    case SET_LENGTH:
        return sys_result(truncate(fd_name(at->object).text, change->length));
    case SET_MODE:
        return sys_result(chmod(fd_name(at->object).text, change->mode));
    case SET_OWNER:
        return sys_result(
            fchownat(at->object, "", change->owner.user, change->owner.group, AT_EMPTY_PATH));
    case SET_TIMES:
        return sys_result(utimensat(at->object, "", change->times, AT_EMPTY_PATH));
    case SET_XATTR:
        return sys_result(setxattr(fd_name(at->object).text, change->xattr, change->bytes.data,
                                   change->bytes.len, flags));
    case REMOVE_XATTR:
        return sys_result(removexattr(fd_name(at->object).text, change->xattr));
    case SET_FLAGS:
        return set_flags(change);
    }
    return -EINVAL;
}

static bool may_move_git_config(const struct file_change *change)
{
    if (change->kind == MOVE_NAME)
        return S_ISDIR(change->from->st.st_mode);
    return change->kind == SWAP_NAMES || change->kind == REPLACE_FILE;
}

static void note_names(const struct policy *policy, const struct file_change *change)
{
    if (!policy->files.shared_tmp || !change_is_to_a_name(change))
        return;
    tmp_names_note(&policy->places, change->at->path.data);
    if (change->kind == MOVE_NAME || change->kind == SWAP_NAMES)
        tmp_names_note(&policy->places, change->from->path.data);
}

static int apply_one(const struct call *call, const struct file_change *change)
{
    recording_begin(call->broker, change);
    int deputy = parking_deputy(call->broker, change);
    int result = deputy < 0 ? make(call, change) : errand_send(call, deputy, change);
    recording_end(call->broker, change, result);
    if (result >= 0)
        note_names(call_policy(call), change);
    if (result >= 0 && may_move_git_config(change))
        judge_forget_git_rules(call);
    return result;
}

/* Git's guard can name many files for one move, so it holds no descriptor for them. */
static int apply_by_path(const struct call *call, struct file_change change)
{
    struct place place = *change.at;
    AUTO_FD int dir = fd_open_resolve(AT_FDCWD, path_parent(call->arena, place.path.data),
                                      O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    place.dir = dir;
    change.at = &place;
    if (dir < 0)
        return dir;
    return apply_one(call, &change);
}

static int apply(const struct call *call, const struct file_changes *changes)
{
    int result = 0;
    vec_each (change, changes) {
        if (change->kind == REPLACE_FILE && change->at->dir < 0)
            result = apply_by_path(call, *change);
        else
            result = apply_one(call, change);
        if (result < 0)
            break;
    }
    return result;
}

/* A supervisor that is stopped reads no reports, so the claims go first. */
static int carry_out(const struct call *call, const struct file_change *change,
                     const struct ruling *ruling)
{
    struct refusal refusal = planting_note(call, ruling);
    int result = refusal.error;
    if (result == 0 && !claims_hold(call->broker, change))
        result = CALL_AGAIN;
    if (result == 0)
        result = apply(call, &ruling->changes);
    claims_drop(call->broker);
    call_refuse(call, refusal);
    return result;
}

/* Nothing is made or reported. */
static struct ruling failure(int error)
{
    return (struct ruling){ .refusal.error = error };
}

/* A dead caller's number may be another's by now. */
static int confirm(const struct call *call, enum change_kind kind)
{
    bool obeys_umask = kind == MAKE_FILE || kind == MAKE_NAMELESS || kind == MAKE_DIR ||
                       kind == MAKE_NODE || kind == MAKE_SOCKET;
    if (obeys_umask)
        return call_confirm_creation(call);
    return call_confirm(call);
}

static struct ruling rule_on_call(const struct call *call, const struct file_change *change)
{
    int result = claims_take(call, change);
    if (result == 0)
        result = confirm(call, change->kind);
    if (result < 0)
        return failure(result);
    struct ruling ruling = decide(call, change);
    if (parking_holds_change(call, change, &ruling.refusal))
        return failure(ruling.refusal.error);
    if (warming_lifts(call, change, &ruling.refusal))
        return failure(CALL_AGAIN);
    if (!ruling.refusal.error && liveness_prepares(call, change))
        return failure(CALL_AGAIN);
    return git_operations_review(call, change, ruling, perform_unattended);
}

/* The directory that the change moves or removes, or NULL. */
static const char *dir_that_goes(const struct file_change *change)
{
    if (change->kind != MOVE_NAME && change->kind != REMOVE_NAME)
        return NULL;
    const struct place *gone = change->kind == MOVE_NAME ? change->from : change->at;
    return S_ISDIR(gone->st.st_mode) ? gone->path.data : NULL;
}

static bool is_top_of_grant(const struct call *call, const char *dir)
{
    struct write_query above = { .path = path_parent(call->arena, dir), .is_dir = true };
    return judge_decide(call, above).cause == CAUSE_UNGRANTED;
}

/* A root stays in place whatever the kernel would allow. Landlock also keeps a deputy's tree. */
int perform(const struct call *call, const struct file_change *change)
{
    const struct strings *roots = call->broker->config.roots;
    struct ruling ruling = rule_on_call(call, change);
    const char *gone = ruling.refusal.error ? NULL : dir_that_goes(change);
    if (gone && roots && strings_have(roots, gone) && is_top_of_grant(call, gone))
        ruling = failure(-EROFS);
    int result = carry_out(call, change, &ruling);
    if (gone && (result == -EROFS || result == -EACCES) && is_top_of_grant(call, gone))
        call_refuse(call, refusal_for(CAUSE_WRITABLE_ROOT, gone, -EROFS));
    return result;
}

int perform_unattended(const struct call *call, const struct file_change *change)
{
    int result = claims_take(call, change);
    struct ruling ruling = result < 0 ? failure(result) : decide(call, change);
    result = carry_out(call, change, &ruling);
    return result == CALL_AGAIN ? -ESTALE : result;
}

int apply_for_broker(const struct file_change *change)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct broker none = { .config.host_root = -1 };
    return make(&(struct call){ .broker = &none, .arena = &arena }, change);
}
