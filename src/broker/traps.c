#include "broker/table.h"

#include "base/kernel.h"
#include "base/mem.h"
#include "broker/git/git_drafts.h"

#include <linux/fs.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>

/* A handler's argument is a small constant, or the call's nth. */
#define A(n) (0x4000 + (n))

#define CWD AT_FDCWD
#define NOFOLLOW AT_SYMLINK_NOFOLLOW
#define CHANGES (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)

enum {
    IOPRIO_WHO_PROCESS = 1
};

/* clang-format off */
#define ALWAYS(number) { .nr = (number) }
#define WITH(number, traits) { .nr = (number), .with = (traits) }
#define IF(number, traits, ...) { (number), (traits), 0, { __VA_ARGS__ } }
#define UNLESS(number, traits, ...) { (number), 0, (traits), { __VA_ARGS__ } }
#define PATH .fd = CWD, .path = A(0)
#define AT_PATH .fd = A(0), .path = A(1)
#define FD .fd = A(0), .has_no_path = true
#define OPEN { PATH, .flags = A(1), .mode = A(2) }
#define OPENAT { AT_PATH, .flags = A(2), .mode = A(3) }
#define AS_TAR { 2, true, O_NOCTTY | O_CLOEXEC, O_NOCTTY | O_CLOEXEC }
#define SOCKET { .domain = A(0), .type = A(1), .protocol = A(2) }
#define AIMED(number, traits) { IF(number, traits, ARG_IS_NOT(0, 0)), on_aim_at_process, { .pid = A(0) } }
#define SYSV(number, handler, ...) { WITH(number, TRAIT_HOST_VIEW), handler, { __VA_ARGS__ } }

/* A row is which calls, in runs with which traits; their handler; and where its arguments are. */
static const struct trap traps[] = {
    { IF(SYS_openat, 0, ARG_HAS_ANY(2, CHANGES), ARG_HAS_NONE(2, O_PATH)), on_open, OPENAT },
    { IF(SYS_openat, TRAIT_READS, ARG_HAS_NONE(2, O_PATH)), on_open, OPENAT },
    { IF(SYS_openat, TRAIT_READ_GRANTS, ARG_HAS_ANY(2, O_DIRECTORY), ARG_HAS_NONE(2, O_PATH)), on_open_directory, OPENAT },
    /* All but the opens with which grep -r and its like walk a tree, which Landlock alone answers. */
    { IF(SYS_openat, TRAIT_READ_GRANTS | TRAIT_STAND_INS, ARG_HAS_NONE(2, O_PATH | O_NOCTTY)), on_open_near_stand_ins, OPENAT },
    { IF(SYS_openat, TRAIT_READ_GRANTS | TRAIT_STAND_INS, ARG_HAS_NONE(2, O_PATH), ARG_IS(0, CWD)), on_open_near_stand_ins, OPENAT },
    { IF(SYS_openat, TRAIT_READ_GRANTS | TRAIT_STAND_INS, ARG_HAS_NONE(2, O_PATH), AS_TAR), on_open_near_stand_ins, OPENAT },
    /* grep opens an operand in this way, and tar anything, without saying that it is a directory. */
    { IF(SYS_openat, TRAIT_READ_GRANTS, ARG_HAS_ANY(2, O_NOCTTY), ARG_HAS_NONE(2, O_PATH), ARG_IS(0, CWD)), on_open_directory, OPENAT },
    { IF(SYS_openat, TRAIT_READ_GRANTS, ARG_HAS_NONE(2, O_PATH), AS_TAR), on_open_directory, OPENAT },
    { IF(SYS_fstat, TRAIT_STAND_INS, ARG_IS(0, STAND_IN_FD)), on_stat_stand_in, { .data = A(1) } },
    { IF(SYS_newfstatat, TRAIT_STAND_INS, ARG_IS(0, STAND_IN_FD), ARG_HAS_ANY(3, AT_EMPTY_PATH)), on_stat_stand_in, { .path = A(1), .data = A(2) } },
    { ALWAYS(SYS_openat2), on_openat2, { AT_PATH, .data = A(2), .size = A(3) } },
    { WITH(SYS_execve, TRAIT_READS), on_exec, { PATH } },
    { WITH(SYS_execveat, TRAIT_READS), on_exec, { AT_PATH, .flags = A(4) } },

    { IF(SYS_close, 0, ARG_IS_AMONG(0, GIT_DRAFT_NUMBER, GIT_DRAFT_NUMBERS)), on_close, { .fd = A(0) } },
    { IF(SYS_flock, 0, ARG_HAS_NONE(1, LOCK_UN)), on_lock, { 0 } },
    { IF(SYS_fcntl, 0, ARG_IS(1, F_OFD_SETLK)), on_lock, { 0 } },
    { IF(SYS_fcntl, 0, ARG_IS(1, F_OFD_SETLKW)), on_lock, { 0 } },
    { IF(SYS_fcntl, 0, ARG_IS(1, F_SETLEASE)), on_lock, { 0 } },

    { ALWAYS(SYS_unlinkat), on_unlink, { AT_PATH, .flags = A(2) } },
    { ALWAYS(SYS_mkdirat), on_mkdir, { AT_PATH, .mode = A(2) } },
    { ALWAYS(SYS_mknodat), on_mknod, { AT_PATH, .mode = A(2), .device = A(3) } },
    { ALWAYS(SYS_symlinkat), on_symlink, { .fd = A(1), .path = A(2), .text = A(0) } },
    { ALWAYS(SYS_renameat), on_rename, { AT_PATH, .new_fd = A(2), .new_path = A(3) } },
    { ALWAYS(SYS_renameat2), on_rename, { AT_PATH, .new_fd = A(2), .new_path = A(3), .flags = A(4) } },
    { ALWAYS(SYS_linkat), on_link, { AT_PATH, .new_fd = A(2), .new_path = A(3), .flags = A(4) } },

    /* Landlock covers none of these, so the kernel must never be left to make them. */
    { ALWAYS(SYS_fchmod), on_chmod, { FD, .mode = A(1) } },
    { ALWAYS(SYS_fchmodat), on_chmod, { AT_PATH, .mode = A(2) } },
    { ALWAYS(NR_FCHMODAT2), on_chmod, { AT_PATH, .flags = A(3), .mode = A(2) } },
    { ALWAYS(SYS_fchown), on_chown, { FD, .user = A(1), .group = A(2) } },
    { ALWAYS(SYS_fchownat), on_chown, { AT_PATH, .flags = A(4), .user = A(2), .group = A(3) } },
    { ALWAYS(SYS_utimensat), on_utimes, { AT_PATH, .flags = A(3), .data = A(2), .time_format = TIME_NANOSECONDS } },
    { ALWAYS(SYS_truncate), on_truncate, { PATH, .size = A(1) } },
    { ALWAYS(SYS_setxattr), on_setxattr, { PATH, .text = A(1), .data = A(2), .size = A(3), .xattr_flags = A(4) } },
    { ALWAYS(SYS_lsetxattr), on_setxattr, { PATH, .flags = NOFOLLOW, .text = A(1), .data = A(2), .size = A(3), .xattr_flags = A(4) } },
    { ALWAYS(SYS_fsetxattr), on_setxattr, { FD, .text = A(1), .data = A(2), .size = A(3), .xattr_flags = A(4) } },
    { ALWAYS(SYS_removexattr), on_removexattr, { PATH, .text = A(1) } },
    { ALWAYS(SYS_lremovexattr), on_removexattr, { PATH, .flags = NOFOLLOW, .text = A(1) } },
    { ALWAYS(SYS_fremovexattr), on_removexattr, { FD, .text = A(1) } },
    { IF(SYS_ioctl, 0, ARG_IS(1, FS_IOC_SETFLAGS)), on_set_flags, { FD, .request = A(1), .data = A(2) } },
    { IF(SYS_ioctl, 0, ARG_IS(1, FS_IOC_FSSETXATTR)), on_set_flags, { FD, .request = A(1), .data = A(2) } },

#ifdef SYS_open /* the older forms, which arm64 never had */
    { IF(SYS_open, 0, ARG_HAS_ANY(1, CHANGES), ARG_HAS_NONE(1, O_PATH)), on_open, OPEN },
    { IF(SYS_open, TRAIT_READS, ARG_HAS_NONE(1, O_PATH)), on_open, OPEN },
    { IF(SYS_open, TRAIT_READ_GRANTS, ARG_HAS_ANY(1, O_DIRECTORY), ARG_HAS_NONE(1, O_PATH)), on_open_directory, OPEN },
    { IF(SYS_open, TRAIT_READ_GRANTS | TRAIT_STAND_INS, ARG_HAS_NONE(1, O_PATH)), on_open_near_stand_ins, OPEN },
    { ALWAYS(SYS_creat), on_open, { PATH, .flags = O_WRONLY | O_CREAT | O_TRUNC, .mode = A(1) } },
    { ALWAYS(SYS_unlink), on_unlink, { PATH } },
    { ALWAYS(SYS_rmdir), on_unlink, { PATH, .flags = AT_REMOVEDIR } },
    { ALWAYS(SYS_mkdir), on_mkdir, { PATH, .mode = A(1) } },
    { ALWAYS(SYS_mknod), on_mknod, { PATH, .mode = A(1), .device = A(2) } },
    { ALWAYS(SYS_symlink), on_symlink, { .fd = CWD, .path = A(1), .text = A(0) } },
    { ALWAYS(SYS_rename), on_rename, { PATH, .new_fd = CWD, .new_path = A(1) } },
    { ALWAYS(SYS_link), on_link, { PATH, .new_fd = CWD, .new_path = A(1) } },
    { ALWAYS(SYS_chmod), on_chmod, { PATH, .mode = A(1) } },
    { ALWAYS(SYS_chown), on_chown, { PATH, .user = A(1), .group = A(2) } },
    { ALWAYS(SYS_lchown), on_chown, { PATH, .flags = NOFOLLOW, .user = A(1), .group = A(2) } },
    { ALWAYS(SYS_utime), on_utimes, { PATH, .data = A(1), .time_format = TIME_SECONDS } },
    { ALWAYS(SYS_utimes), on_utimes, { PATH, .data = A(1), .time_format = TIME_MICROSECONDS } },
    { ALWAYS(SYS_futimesat), on_utimes, { AT_PATH, .data = A(2), .time_format = TIME_MICROSECONDS } },
    { WITH(SYS_readlink, TRAIT_OLD_SOCKETS), on_read_link, { .path = A(0), .data = A(1), .size = A(2) } },
    { WITH(SYS_stat, TRAIT_OLD_SOCKETS), on_stat, { .path = A(0), .data = A(1) } },
#endif

    { WITH(SYS_readlinkat, TRAIT_OLD_SOCKETS), on_read_link, { .path = A(1), .data = A(2), .size = A(3) } },
    { IF(SYS_newfstatat, TRAIT_OLD_SOCKETS, ARG_HAS_NONE(3, NOFOLLOW | AT_EMPTY_PATH)), on_stat, { .path = A(1), .data = A(2) } },
    { IF(SYS_statx, TRAIT_OLD_SOCKETS, ARG_HAS_NONE(2, NOFOLLOW | AT_EMPTY_PATH)), on_statx, { .path = A(1), .data = A(4) } },

    { ALWAYS(SYS_connect), on_connect, { .fd = A(0), .data = A(1), .size = A(2) } },
    { ALWAYS(SYS_bind), on_bind, { .fd = A(0), .data = A(1), .size = A(2) } },
    { WITH(SYS_listen, TRAIT_HOST_VIEW), on_listen, { .fd = A(0), .backlog = A(1) } },
    { WITH(SYS_listen, TRAIT_PUBLISH), on_listen, { .fd = A(0), .backlog = A(1) } },
    /* A datagram can carry an address, in memory, where no filter can see it. */
    { IF(SYS_socket, TRAIT_OPEN_SOCKETS, ARG_IS(0, AF_UNIX), ARG_SOCKET_TYPE(1, SOCK_DGRAM)), on_socket, SOCKET },
    { IF(SYS_socketpair, TRAIT_OPEN_SOCKETS, ARG_SOCKET_TYPE(1, SOCK_DGRAM)), on_socketpair, { .domain = A(0), .type = A(1), .protocol = A(2), .data = A(3) } },
    { IF(SYS_socket, TRAIT_HOST_VIEW, ARG_IS(0, AF_INET), ARG_SOCKET_TYPE(1, SOCK_DGRAM)), on_socket, SOCKET },
    { IF(SYS_socket, TRAIT_HOST_VIEW, ARG_IS(0, AF_INET6), ARG_SOCKET_TYPE(1, SOCK_DGRAM)), on_socket, SOCKET },
    { WITH(SYS_socket, TRAIT_NO_GETFD), on_socket, SOCKET },

    { IF(SYS_kill, 0, ARG_IS(1, 0), ARG_IS_NOT(0, 0), ARG_IS_NOT_NEGATIVE(0)), on_probe_process, { .pid = A(0) } },
    { IF(SYS_kill, TRAIT_SESSION | TRAIT_HOST_PROCESSES, ARG_IS_NOT(0, 0)), on_kill_in_session, { .pid = A(0), .signal = A(1) } },
    { UNLESS(SYS_clone, TRAIT_USER_NAMESPACES, ARG_HAS_ANY(0, CLONE_NEWUSER)), on_user_namespace, { 0 } },
    { UNLESS(SYS_unshare, TRAIT_USER_NAMESPACES, ARG_HAS_ANY(0, CLONE_NEWUSER)), on_user_namespace, { 0 } },

    AIMED(SYS_kill, TRAIT_OPEN_SIGNALS),
    AIMED(SYS_tkill, TRAIT_OPEN_SIGNALS),
    AIMED(SYS_tgkill, TRAIT_OPEN_SIGNALS),
    AIMED(SYS_rt_sigqueueinfo, TRAIT_OPEN_SIGNALS),
    AIMED(SYS_rt_tgsigqueueinfo, TRAIT_OPEN_SIGNALS),
    { IF(SYS_fcntl, TRAIT_OPEN_SIGNALS, ARG_IS(1, F_SETOWN), ARG_IS_NOT(2, 0)), on_aim_at_process, { .pid = A(2) } },
    AIMED(SYS_prlimit64, TRAIT_HOST_PROCESSES),
    AIMED(SYS_sched_setaffinity, TRAIT_HOST_PROCESSES),
    AIMED(SYS_sched_setscheduler, TRAIT_HOST_PROCESSES),
    AIMED(SYS_sched_setparam, TRAIT_HOST_PROCESSES),
    AIMED(SYS_sched_setattr, TRAIT_HOST_PROCESSES),
    { IF(SYS_setpriority, TRAIT_HOST_PROCESSES, ARG_IS(0, PRIO_PROCESS), ARG_IS_NOT(1, 0)), on_aim_at_process, { .pid = A(1) } },
    { IF(SYS_ioprio_set, TRAIT_HOST_PROCESSES, ARG_IS(0, IOPRIO_WHO_PROCESS), ARG_IS_NOT(1, 0)), on_aim_at_process, { .pid = A(1) } },

    SYSV(SYS_shmget, on_sysv_get, .kind = SYSV_MEMORY, .id = A(0), .size = A(1), .flags = A(2)),
    SYSV(SYS_shmat, on_sysv_use, .kind = SYSV_MEMORY, .id = A(0)),
    SYSV(SYS_shmctl, on_sysv_use, .kind = SYSV_MEMORY, .id = A(0)),
    SYSV(SYS_semget, on_sysv_get, .kind = SYSV_SEMAPHORES, .id = A(0), .size = A(1), .flags = A(2)),
    SYSV(SYS_semop, on_sysv_use, .kind = SYSV_SEMAPHORES, .id = A(0)),
    SYSV(SYS_semtimedop, on_sysv_use, .kind = SYSV_SEMAPHORES, .id = A(0)),
    SYSV(SYS_semctl, on_sysv_use, .kind = SYSV_SEMAPHORES, .id = A(0)),
    SYSV(SYS_msgget, on_sysv_get, .kind = SYSV_MESSAGES, .id = A(0), .flags = A(1)),
    SYSV(SYS_msgsnd, on_sysv_use, .kind = SYSV_MESSAGES, .id = A(0)),
    SYSV(SYS_msgrcv, on_sysv_use, .kind = SYSV_MESSAGES, .id = A(0)),
    SYSV(SYS_msgctl, on_sysv_use, .kind = SYSV_MESSAGES, .id = A(0)),
};
/* clang-format on */

const struct syscall_match *broker_trap(size_t index)
{
    return index < COUNT(traps) ? &traps[index].match : NULL;
}

static bool passes(const struct syscall_match *match, const unsigned long long args[6])
{
    for (const struct arg_test *test = match->tests;
         test < match->tests + ARG_TESTS_MAX && test->mask; test++)
        if (((args[test->arg] & test->mask) == test->value) != test->equal)
            return false;
    return true;
}

static uint64_t argument(int16_t form, const unsigned long long args[6])
{
    if (form >= A(0))
        return args[form - A(0)];
    return (uint64_t)form;
}

const struct trap *trap_find(struct call *call, const unsigned long long args[6])
{
    for (const struct trap *trap = traps; trap < traps + COUNT(traps); trap++) {
        if (trap->match.nr != call->nr ||
            !syscall_match_applies(&trap->match, call->broker->config.traits) ||
            !passes(&trap->match, args))
            continue;
#define FILL(type, name) call->args.name = (type)argument(trap->form.name, args);
        EACH_ARGUMENT(FILL)
        return trap;
    }
    return NULL;
}
