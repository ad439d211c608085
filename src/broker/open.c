/* open: opening a file for the command, and with brokered reads, letting it execute one. */
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/apply.h"
#include "broker/ask/parking.h"
#include "broker/git/git_drafts.h"
#include "broker/git/git_operations.h"
#include "broker/handlers.h"
#include "broker/hostview/devices.h"
#include "broker/hostview/stand_ins.h"
#include "broker/judge.h"
#include "broker/waiter.h"
#include "broker/warming.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

struct opening {
    int dirfd;
    const char *path;
    int flags;
    mode_t mode;
    unsigned resolve;  /* enum resolve_flag */
    bool is_race_free; /* `flags` is in a register, or Landlock would be safe with any others */
};

static bool is_tmpfile(int flags)
{
    return (flags & O_TMPFILE) == O_TMPFILE;
}

static bool asks_to_write(int flags)
{
    return flags & (O_ACCMODE | O_TRUNC);
}

/* Landlock lets the command itself write to its devices and streams and to nothing else, so the
 * kernel's answer to an open for writing is safe whatever the path becomes. */
static bool may_continue(const struct opening *how)
{
    int access = how->flags & O_ACCMODE;
    return how->is_race_free && (access == O_WRONLY || access == O_RDWR);
}

/* A program cannot be executed while anyone has it open for writing, so the broker must let go of
 * one before its author resumes. For other files it saves that round trip. */
static int hand_over(const struct call *call, int fd, int flags, mode_t mode)
{
    AUTO_FD int ours = fd;
    if (asks_to_write(flags) && mode & 0111)
        return call_give_fd(call, ours, flags);
    return call_answer_fd(call, ours, flags);
}

/* The kernel finds a free descriptor first, so an open that has none leaves no file. */
static void unmake(const struct call *call, const struct place *place)
{
    struct place made = *place;
    made.exists = fstatat(made.dir, made.name, &made.st, AT_SYMLINK_NOFOLLOW) == 0;
    if (made.exists)
        perform(call, &(struct file_change){ .kind = REMOVE_NAME, .at = &made });
}

static int create(const struct call *call, const struct place *place, const struct opening *how)
{
    struct file_change change = {
        .kind = MAKE_FILE, .at = place, .flags = how->flags, .mode = how->mode
    };
    if (is_tmpfile(how->flags)) {
        if (faccessat(place->object, ".", X_OK, 0) < 0)
            return -errno;
        change.kind = MAKE_NAMELESS;
    }
    int fd = perform(call, &change);
    if (fd == -EEXIST && !(how->flags & O_EXCL))
        return CALL_AGAIN;
    if (fd < 0)
        return fd;
    int result = hand_over(call, fd, how->flags, how->mode);
    if (result == -EMFILE && change.kind == MAKE_FILE)
        unmake(call, place);
    return result;
}

static int reopen_blocking(const struct wait *wait)
{
    return fd_reopen(fd_full_name(wait->fds[0]), wait->flags);
}

/* `fd` is the result of an open that did not wait. A FIFO waits for its other end, and a leased
 * file for the lease's holder. */
static int finish_open(const struct call *call, struct place *place, int flags, int fd)
{
    if (fd == -EWOULDBLOCK && !(flags & O_NONBLOCK))
        return waiter_start(call, (struct wait){ .attempt = reopen_blocking,
                                                 .fds = { fd_move(&place->object), -1 },
                                                 .flags = flags,
                                                 .yields_fd = true });
    if (fd < 0)
        return fd;
    return hand_over(call, fd, flags, place->st.st_mode);
}

/* For what needs no verdict on a change: a read, or one of the command's own streams. */
static int open_as_it_is(const struct call *call, struct place *place, int flags)
{
    int result = call_confirm(call);
    if (result < 0)
        return result;
    return finish_open(call, place, flags, place_open(place, flags));
}

static int open_to_read(const struct call *call, struct place *place, int flags)
{
    const char *masked = stand_ins_find(call, place);
    if (masked)
        return stand_ins_open(call, place, masked, flags);
    int result = parking_refuse_read(call, place, judge_read(call, place));
    if (result < 0)
        return result;
    return open_as_it_is(call, place, flags);
}

/* An open that finds no free descriptor empties no file, so that comes once the caller has one. */
static int open_then_empty(const struct call *call, struct place *place, int flags)
{
    struct file_change change = { .kind = OPEN_TO_WRITE, .at = place, .flags = flags & ~O_TRUNC };
    AUTO_FD int fd = perform(call, &change);
    if (fd < 0)
        return finish_open(call, place, flags, fd);
    int number = call_give_fd(call, fd, flags);
    if (number < 0)
        return number;
    int result = perform(call, &(struct file_change){ .kind = SET_LENGTH, .at = place });
    if (result == CALL_AGAIN) /* it has moved, but the caller has it and could do this itself */
        result = sys_result(ftruncate(fd, 0));
    if (result < 0)
        return result;
    return number;
}

static int open_to_write(const struct call *call, struct place *place, int flags)
{
    /* No rule hides a file of settings that has gained its secret during the run. */
    bool reads = (flags & O_ACCMODE) != O_WRONLY;
    if (reads && call_has(call, TRAIT_READS) && stand_ins_find(call, place))
        return -EROFS;
    bool empties = flags & O_TRUNC && S_ISREG(place->st.st_mode) && place->st.st_size > 0;
    if (empties && (flags & O_ACCMODE || access(fd_name(place->object).text, W_OK) == 0))
        return open_then_empty(call, place, flags);
    struct file_change change = { .kind = OPEN_TO_WRITE, .at = place, .flags = flags };
    return finish_open(call, place, flags, perform(call, &change));
}

static bool is_stream(const struct broker *broker, const struct stat *st)
{
    for (size_t i = 0; i < COUNT(broker->streams); i++)
        if (inode_is(broker->streams[i], st))
            return true;
    return false;
}

static int open_existing(const struct call *call, struct place *place, const struct opening *how)
{
    int flags = how->flags;
    mode_t type = place->st.st_mode & S_IFMT;
    if (flags & O_DIRECTORY && type != S_IFDIR)
        return -ENOTDIR;
    if (type == S_IFLNK)
        return -ELOOP;
    if (is_tmpfile(flags))
        return create(call, place, how);
    if (type == S_IFDIR && (asks_to_write(flags) || flags & O_CREAT))
        return -EISDIR;
    if (type == S_IFSOCK)
        return -ENXIO;

    if (is_stream(call->broker, &place->st) && may_continue(how))
        return CALL_CONTINUE;
    if (is_stream(call->broker, &place->st))
        return open_as_it_is(call, place, flags);
    if (type == S_IFCHR || type == S_IFBLK)
        return devices_open(call, place, flags, may_continue(how));
    if (asks_to_write(flags))
        return open_to_write(call, place, flags);
    return open_to_read(call, place, flags);
}

/* With O_EXCL, where the name is taken but may count as free. */
static int create_over(const struct call *call, const struct place *place,
                       const struct opening *how)
{
    if (warming_frees(call, place))
        return CALL_AGAIN;
    if (git_operations_have_removed(call, place))
        return create(call, place, how);
    return -EEXIST;
}

static int open_for_command(const struct call *call, const struct opening *how)
{
    int flags = how->flags;
    bool creates = flags & O_CREAT, exclusive = creates && flags & O_EXCL;
    unsigned resolve = how->resolve;
    if (!(flags & O_NOFOLLOW) && !exclusive)
        resolve |= RESOLVE_FOLLOW;
    if (creates)
        resolve |= RESOLVE_ENTRY;

    AUTO_PLACE(place);
    int result = resolve_path(call, how->dirfd, how->path, resolve, &place);
    if ((result == 0 || place_has_long_name(&place, result)) && creates && place.slash &&
        !place.dots)
        return -EISDIR;
    enum access_kind access = asks_to_write(flags) || creates ? ACCESS_WRITE : ACCESS_READ;
    if (result < 0)
        return call_refuse(call, judge_failure(call, &place, access, result));
    if (place.exists && exclusive)
        return create_over(call, &place, how);
    if (!place.exists && !creates)
        return -ENOENT;
    if (git_drafts_wanted(call, &place, flags))
        return git_drafts_open(call, &place, flags, how->mode);
    if (!place.exists)
        return create(call, &place, how);
    result = place_pin(&place);
    if (result < 0)
        return result == -ENOENT ? CALL_AGAIN : result;
    return open_existing(call, &place, how);
}

int on_open(const struct call *call)
{
    char path[PATH_MAX];
    struct opening how = { .dirfd = call->args.fd,
                           .path = path,
                           .flags = call->args.flags,
                           .mode = call->args.mode & ALLPERMS,
                           .is_race_free = true };
    if ((how.flags & O_CREAT && how.flags & O_DIRECTORY) ||
        (is_tmpfile(how.flags) && !(how.flags & O_ACCMODE)))
        return -EINVAL;
    int result = call_read_string(call, call->args.path, path, sizeof path);
    if (result < 0)
        return result;
    /* The commonest trapped calls of all, and the command may open these itself. */
    if (text_among(path, "/dev/null /dev/tty") && may_continue(&how))
        return CALL_CONTINUE;
    return open_for_command(call, &how);
}

/* Lets the kernel say whether the path keeps to the RESOLVE_* flags. */
static int check_how(const struct call *call, const struct opening *opening,
                     const struct open_how *how)
{
    if (!how->resolve)
        return 0;
    AUTO_FD int start = call_pin_fd(call, opening->dirfd);
    bool follows =
        !(how->flags & O_NOFOLLOW) && (how->flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
    char *path = arena_strdup(call->arena, opening->path);
    /* Nothing can be created under a name that ends in a slash, so it is never looked up. */
    for (size_t len = strlen(path); how->flags & O_CREAT && len > 1 && path[len - 1] == '/';) {
        path[--len] = '\0';
        follows = false;
    }
    AUTO_FD int fd =
        fd_open_resolve(start, path, O_PATH | (follows ? 0 : O_NOFOLLOW), (unsigned)how->resolve);
    /* Loops and magic links are left to the walk, which a final slash may end before them. */
    bool has_link = fd == -ELOOP && how->resolve & RESOLVE_NO_SYMLINKS;
    if (fd == -EXDEV || fd == -EAGAIN || has_link)
        return fd;
    return 0;
}

int on_openat2(const struct call *call)
{
    char path[PATH_MAX];
    union {
        struct open_how how;
        char bytes[4096];
    } copy = { 0 };
    size_t size = call->args.size;
    if (size > sizeof copy)
        return -E2BIG;
    int result = call_read(call, call->args.data, &copy, size);
    if (result < 0)
        return result;

    struct opening how = { .dirfd = call->args.fd,
                           .path = path,
                           .flags = (int)copy.how.flags,
                           .mode = (mode_t)copy.how.mode };
    if (copy.how.resolve & RESOLVE_IN_ROOT)
        how.resolve |= RESOLVE_CHROOT;
    if (copy.how.resolve & RESOLVE_NO_MAGICLINKS)
        how.resolve |= RESOLVE_PLAIN_LINKS;
    bool kernel_is_safe = !call_has(call, TRAIT_READS | TRAIT_OPEN_TRUNCATE);
    bool may_be_ungranted = call_has(call, TRAIT_READ_GRANTS) && !(how.flags & O_PATH) &&
                            (how.flags & O_DIRECTORY || call_has(call, TRAIT_STAND_INS));
    if (kernel_is_safe && !may_be_ungranted && !asks_to_write(how.flags) && !(how.flags & O_CREAT))
        return CALL_CONTINUE;
    /* The broker opens with openat, which has no room for these. Older kernels know none. */
    if (copy.how.flags > UINT32_MAX)
        return -EINVAL;
    /* An O_PATH descriptor cannot be handed over. Callers fall back to openat. */
    if (how.flags & O_PATH)
        return -ENOSYS;
    how.is_race_free = kernel_is_safe;
    /* The kernel checks the structure before it looks at the path. */
    if (syscall(SYS_openat2, -1, "", &copy.how, size) < 0 && errno != ENOENT)
        return -errno;
    result = call_read_string(call, call->args.path, path, sizeof path);
    if (result == 0)
        result = check_how(call, &how, &copy.how);
    if (result < 0)
        return result;
    return open_for_command(call, &how);
}

/* Only the kernel can execute a file, so this check can be raced: see
 * docs/reference/threat-model.md. */
int on_exec(const struct call *call)
{
    AUTO_PLACE(place);
    int result = resolve_argument(call, call->args.fd, call->args.path,
                                  resolve_flags_of(call->args.flags), &place);
    if (result < 0)
        return call_refuse(call, judge_failure(call, &place, ACCESS_READ, result));
    if (!place.exists)
        return -ENOENT;
    result = parking_refuse_read(call, &place, judge_read(call, &place));
    if (result < 0)
        return result;
    call->broker->before_exec = false;
    return CALL_CONTINUE;
}

/* The broker closes its copy of a file just after the command has resumed. Once it is here it has
 * done so, and a lock ends with the command's own close. */
int on_lock(const struct call *call)
{
    (void)call;
    return CALL_CONTINUE;
}
