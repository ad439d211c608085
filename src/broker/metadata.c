/* metadata: changes to a file that need no open for writing. Each is made on the pinned file. */
#include "base/fd.h"
#include "base/text.h"
#include "broker/git_files.h"
#include "broker/handlers.h"
#include "broker/judge.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <linux/posix_acl_xattr.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    SHARED_DEVICE = 1
};

static int find(const struct call *call, uint64_t flags, struct place *place)
{
    int dirfd = (int)call->args[0];
    if (flags == BY_DESCRIPTOR)
        return dirfd < 0 ? -EBADF : resolve_path(call, dirfd, "", RESOLVE_EMPTY, place);
    if (flags & ~(uint64_t)(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    return resolve_argument(call, dirfd, call->args[1],
                            (flags & AT_SYMLINK_NOFOLLOW ? 0 : RESOLVE_FOLLOW) |
                                (flags & AT_EMPTY_PATH ? RESOLVE_EMPTY : 0),
                            place);
}

/* A device may be used, but its node is the host's. */
static bool is_shared_device(const struct call *call, const struct place *place)
{
    if (!S_ISCHR(place->st.st_mode) && !S_ISBLK(place->st.st_mode))
        return false;
    return call_has(call, TRAIT_HOST_VIEW) || !text_after(place->path.data, "/dev/pts/") ||
           place->dir < 0;
}

enum {
    ONLY_TIMES = -1,
    ANYTHING = -2,
};

/* `what` is a new mode, or one of the above. Returns 0, SHARED_DEVICE or a negative errno. */
static int prepare_with(const struct call *call, uint64_t flags, int what, struct place *place)
{
    int result = judge_failure(call, place, "write", find(call, flags, place));
    if (result == 0)
        result = place_pin(place);
    if (result < 0)
        return result;
    if (is_shared_device(call, place))
        return SHARED_DEVICE;
    mode_t mode = what == ONLY_TIMES ? place->st.st_mode & ALLPERMS : (mode_t)what;
    result = what == ANYTHING ? judge_change(call, place) : judge_touch(call, place, mode);
    return result < 0 ? result : call_confirm(call);
}

static int prepare(const struct call *call, int what, struct place *place)
{
    int result = prepare_with(call, call->args[2], what, place);
    return result == SHARED_DEVICE ? -EPERM : result;
}

static int outcome(int result)
{
    return result < 0 ? -errno : 0;
}

int on_chmod(const struct call *call)
{
    mode_t mode = call->args[3] & ALLPERMS;
    AUTO_PLACE(place);
    int result = prepare(call, (int)mode, &place);
    if (result == 0)
        result = S_ISLNK(place.st.st_mode) ? -EOPNOTSUPP
                                           : judge_mode(call, &place, mode, place.st.st_mode);
    return result < 0 ? result : outcome(chmod(fd_name(place.object).text, mode));
}

int on_chown(const struct call *call)
{
    AUTO_PLACE(place);
    int result = prepare(call, ANYTHING, &place);
    if (result == 0)
        result = outcome(
            fchownat(place.object, "", (uid_t)call->args[3], (gid_t)call->args[4], AT_EMPTY_PATH));
    /* An owner that has no number in the user namespace is one that the user could not give. */
    return result == -EINVAL && place.exists ? -EPERM : result;
}

static int read_times(const struct call *call, struct timespec times[2])
{
    enum time_format format = (enum time_format)call->args[4];
    long words[4] = { 0, UTIME_NOW, 0, UTIME_NOW };
    bool given = call->args[3], whole_seconds = given && format == TIME_SECONDS;
    int result =
        given ? call_read(call, call->args[3], words, sizeof words / (1U + whole_seconds)) : 0;
    for (size_t i = 0; i < 2; i++) {
        times[i] = whole_seconds ? (struct timespec){ words[i], 0 }
                                 : (struct timespec){ words[2 * i], words[2 * i + 1] };
        if (!given || format != TIME_MICROSECONDS)
            continue;
        if (times[i].tv_nsec < 0 || times[i].tv_nsec >= 1000000)
            return -EINVAL;
        times[i].tv_nsec *= 1000;
    }
    return result;
}

int on_utimes(const struct call *call)
{
    struct timespec times[2];
    int result = read_times(call, times);
    if (result < 0 || (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT))
        return result;
    bool by_descriptor = !call->args[1] && (int)call->args[0] != AT_FDCWD;
    if (by_descriptor && call->args[2])
        return -EINVAL;
    AUTO_PLACE(place);
    result = prepare_with(call, by_descriptor ? BY_DESCRIPTOR : call->args[2], ONLY_TIMES, &place);
    if (result == SHARED_DEVICE) /* `touch /dev/null` succeeds for everyone */
        return call->args[3] ? -EPERM : 0;
    return result < 0 ? result : outcome(utimensat(AT_FDCWD, fd_name(place.object).text, times, 0));
}

int on_truncate(const struct call *call)
{
    off_t length = (off_t)call->args[3];
    AUTO_PLACE(place);
    int result = length < 0 ? -EINVAL : prepare_with(call, 0, ANYTHING, &place);
    if (result != 0)
        return result == SHARED_DEVICE ? -EINVAL : result;
    return outcome(truncate(fd_name(place.object).text, length));
}

static int read_xattr_name(const struct call *call, char name[XATTR_NAME_MAX + 1])
{
    int result = call_read_string(call, call->args[3], name, XATTR_NAME_MAX + 1);
    return result == -ENAMETOOLONG ? -ERANGE : result;
}

/* An access list sets the mode too. Its first entry, after a header, has the owner's part. */
static int judge_access_list(const struct call *call, const struct place *place, const char *name,
                             const uint8_t *value, size_t size)
{
    size_t at =
        sizeof(struct posix_acl_xattr_header) + offsetof(struct posix_acl_xattr_entry, e_perm);
    if (!text_is(name, "system.posix_acl_access") || size <= at)
        return 0;
    return git_files_judge_mode(call, place, (mode_t)(value[at] << 6) & S_IRWXU);
}

int on_setxattr(const struct call *call)
{
    char name[XATTR_NAME_MAX + 1];
    size_t size = call->args[5];
    int result = size > XATTR_SIZE_MAX ? -E2BIG : read_xattr_name(call, name);
    if (result < 0)
        return result;
    void *value = arena_alloc(call->arena, size);
    AUTO_PLACE(place);
    result = call_read(call, call->args[4], value, size);
    if (result == 0)
        result = prepare(call, ANYTHING, &place);
    if (result == 0)
        result = judge_access_list(call, &place, name, value, size);
    if (result < 0)
        return result;
    return outcome(setxattr(fd_name(place.object).text, name, value, size, (int)call->args[6]));
}

int on_removexattr(const struct call *call)
{
    char name[XATTR_NAME_MAX + 1];
    AUTO_PLACE(place);
    int result = read_xattr_name(call, name);
    if (result == 0)
        result = prepare(call, ANYTHING, &place);
    return result < 0 ? result : outcome(removexattr(fd_name(place.object).text, name));
}

int on_set_flags(const struct call *call)
{
    unsigned long request = call->args[3];
    struct fsxattr copy = { 0 };
    AUTO_PLACE(place);
    int result = call_read(call, call->args[4], &copy,
                           request == FS_IOC_SETFLAGS ? sizeof(int) : sizeof copy);
    if (result == 0)
        result = prepare(call, ANYTHING, &place);
    if (result < 0)
        return result;
    if (!S_ISREG(place.st.st_mode) && !S_ISDIR(place.st.st_mode))
        return -ENOTTY;
    AUTO_FD int fd = open(fd_name(place.object).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return outcome(fd < 0 ? fd : ioctl(fd, request, &copy));
}
