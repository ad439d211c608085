/* metadata: the handlers that change a file without opening it for writing. */
#include "base/mem.h"
#include "base/text.h"
#include "broker/apply.h"
#include "broker/handlers.h"
#include "broker/judge.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

enum {
    OVERFLOW_ID = 65534
};

static int find(const struct call *call, enum change_kind kind, struct place *place)
{
    const struct arguments *args = &call->args;
    /* With no path, utimensat is futimens. */
    bool has_no_path =
        args->has_no_path || (kind == SET_TIMES && !args->path && args->fd != AT_FDCWD);
    if (args->flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) || (has_no_path && args->flags))
        return -EINVAL;
    if (!has_no_path)
        return resolve_argument(call, args->fd, args->path, resolve_flags_of(args->flags), place);
    if (args->fd < 0)
        return -EBADF;
    return resolve_path(call, args->fd, "", RESOLVE_EMPTY, place);
}

/* A device may be used, but its node is the host's. */
static bool is_shared_device(const struct call *call, const struct place *place)
{
    if ((!S_ISCHR(place->st.st_mode) && !S_ISBLK(place->st.st_mode)) || place->st.st_rdev == 0)
        return false;
    return call_has(call, TRAIT_HOST_VIEW) || !text_after(place->path.data, "/dev/pts/") ||
           place->dir < 0;
}

/* What someone who does not own the node would get. `touch /dev/null` succeeds for everyone. */
static int answer_for_device(const struct call *call, const struct file_change *change)
{
    if (change->kind == SET_LENGTH)
        return -EINVAL;
    if (change->kind == SET_TIMES && !call->args.data)
        return 0;
    return -EPERM;
}

/* The kernel would hold the broker to its own `ulimit -f`, and not to the caller's. */
static bool outgrows_limit(const struct call *call, const struct place *place, off_t length)
{
    struct rlimit limit;
    if (!S_ISREG(place->st.st_mode) || length <= place->st.st_size ||
        prlimit(call->tid, RLIMIT_FSIZE, NULL, &limit) < 0 || (rlim_t)length <= limit.rlim_cur)
        return false;
    if (access(fd_name(place->object).text, W_OK) < 0) /* which is the error that comes first */
        return false;
    pid_t process = call_process(call);
    if (process > 0 && call_confirm(call) == 0)
        tgkill(process, call->tid, SIGXFSZ);
    return true;
}

/* In an ordinary user's namespace every other user and group is the same nameless one. */
static bool names_a_stranger(const struct file_change *change)
{
    if (change->kind == SET_XATTR)
        return text_after(change->xattr, "system.posix_acl_");
    if (change->kind != SET_OWNER || change->owner.group == change->at->st.st_gid)
        return false;
    /* After it has failed to keep another user as the owner, a copy tries the group alone. */
    if (change->owner.user == (uid_t)-1 && change->owner.group == OVERFLOW_ID)
        return false;
    gid_t groups[2];
    int count = getgroups(COUNT(groups), groups);
    bool has_other_groups = count < 0 || count > 1 || (count == 1 && groups[0] != getegid());
    return has_other_groups && (change->owner.user == (uid_t)-1 || change->owner.user == geteuid());
}

/* Programs that keep a file's group or ACL ignore this failure. */
static void tell_of_strangers(const struct call *call, const struct file_change *change)
{
    if (call_has(call, TRAIT_HOST_VIEW) || geteuid() == 0 || call->broker->warned_of_strangers ||
        !names_a_stranger(change))
        return;
    call->broker->warned_of_strangers = true;
    enum notice_kind kind = change->kind == SET_OWNER ? NOTICE_GROUP_LOST : NOTICE_ACL_LOST;
    call_notice(call, (struct notice){ kind, .name = change->at->path.data });
}

static int change_file(const struct call *call, struct file_change change)
{
    AUTO_PLACE(place);
    int result = find(call, change.kind, &place);
    if (result < 0)
        return call_refuse(call, judge_failure(call, &place, ACCESS_WRITE, result));
    result = place_pin(&place);
    if (result < 0)
        return result;
    if (is_shared_device(call, &place))
        return answer_for_device(call, &change);
    if (change.kind == SET_LENGTH && outgrows_limit(call, &place, change.length))
        return -EFBIG;
    change.at = &place;
    result = perform(call, &change);
    if (result == -EINVAL)
        tell_of_strangers(call, &change);
    /* An owner that has no number in the user namespace is one that the user could not give. */
    if (change.kind == SET_OWNER && result == -EINVAL)
        return -EPERM;
    return result;
}

int on_chmod(const struct call *call)
{
    struct file_change change = { .kind = SET_MODE, .mode = call->args.mode & ALLPERMS };
    return change_file(call, change);
}

int on_chown(const struct call *call)
{
    struct file_change change = { .kind = SET_OWNER,
                                  .owner = { .user = call->args.user, .group = call->args.group } };
    return change_file(call, change);
}

static int read_seconds(const struct call *call, struct timespec times[2])
{
    struct utimbuf given = { 0 };
    int result = call_read(call, call->args.data, &given, sizeof given);
    times[0] = (struct timespec){ .tv_sec = given.actime };
    times[1] = (struct timespec){ .tv_sec = given.modtime };
    return result;
}

static int read_microseconds(const struct call *call, struct timespec times[2])
{
    struct timeval given[2];
    int result = call_read(call, call->args.data, given, sizeof given);
    for (size_t i = 0; result == 0 && i < 2; i++) {
        if (given[i].tv_usec < 0 || given[i].tv_usec >= 1000000)
            return -EINVAL;
        TIMEVAL_TO_TIMESPEC(&given[i], &times[i]);
    }
    return result;
}

static int read_times(const struct call *call, struct timespec times[2])
{
    times[0] = times[1] = (struct timespec){ .tv_nsec = UTIME_NOW };
    if (!call->args.data)
        return 0;
    if (call->args.time_format == TIME_SECONDS)
        return read_seconds(call, times);
    if (call->args.time_format == TIME_MICROSECONDS)
        return read_microseconds(call, times);
    return call_read(call, call->args.data, times, 2 * sizeof *times);
}

int on_utimes(const struct call *call)
{
    struct file_change change = { .kind = SET_TIMES };
    int result = read_times(call, change.times);
    if (result < 0)
        return result;
    if (change.times[0].tv_nsec == UTIME_OMIT && change.times[1].tv_nsec == UTIME_OMIT)
        return 0;
    return change_file(call, change);
}

int on_truncate(const struct call *call)
{
    struct file_change change = { .kind = SET_LENGTH, .length = (off_t)call->args.size };
    if (change.length < 0)
        return -EINVAL;
    return change_file(call, change);
}

static int read_xattr_name(const struct call *call, char name[XATTR_NAME_MAX + 1])
{
    int result = call_read_string(call, call->args.text, name, XATTR_NAME_MAX + 1);
    return result == -ENAMETOOLONG ? -ERANGE : result;
}

int on_setxattr(const struct call *call)
{
    char name[XATTR_NAME_MAX + 1];
    size_t size = call->args.size;
    if (size > XATTR_SIZE_MAX)
        return -E2BIG;
    void *value = arena_alloc(call->arena, size);
    int result = read_xattr_name(call, name);
    if (result == 0)
        result = call_read(call, call->args.data, value, size);
    if (result < 0)
        return result;
    struct file_change change = { .kind = SET_XATTR,
                                  .xattr = name,
                                  .bytes = { .data = value, .len = size },
                                  .flags = call->args.xattr_flags };
    return change_file(call, change);
}

int on_removexattr(const struct call *call)
{
    char name[XATTR_NAME_MAX + 1];
    int result = read_xattr_name(call, name);
    if (result < 0)
        return result;
    return change_file(call, (struct file_change){ .kind = REMOVE_XATTR, .xattr = name });
}

int on_set_flags(const struct call *call)
{
    struct file_change change = { .kind = SET_FLAGS, .inode_flags.request = call->args.request };
    size_t size = call->args.request == FS_IOC_SETFLAGS ? sizeof(int) : sizeof(struct fsxattr);
    int result = call_read(call, call->args.data, &change.inode_flags.argument, size);
    if (result < 0)
        return result;
    return change_file(call, change);
}
