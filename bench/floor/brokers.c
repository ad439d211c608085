/* brokers: the least that a trap can cost, and the least that a call made for another can. */
#include "floor.h"

#include "base/fd.h"
#include "base/kernel.h"
#include "base/thread.h"
#include "broker/resolve.h"
#include "enter/landlock.h"
#include "enter/privileges.h"
#include "machine/features.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct broker broker;
static floor_handler *handle;
static unsigned traits = TRAIT_BROKER;

static int create(const struct call *call, int dir, const char *path, int flags, mode_t mode)
{
    AUTO_FD int fd = openat(dir, path, flags, mode);
    return fd < 0 ? -errno : call_answer_fd(call, fd, flags);
}

/* To know which file a call is about, any broker has to copy the path, take the directory from
 * which it starts, and ask what that is called now. Returns the directory. */
static int look(const struct call *call, const unsigned long long *args, char path[PATH_MAX])
{
    path[0] = '\0';
    int result = args[1] ? call_read_string(call, args[1], path, PATH_MAX) : 0;
    if (result < 0)
        return result;
    if (path[0] == '/')
        return AT_FDCWD;
    char name[PATH_MAX];
    int start = call_pin_fd(call, (int)args[0]);
    return readlinkat(broker.own_fds, fd_name(start).text, name, sizeof name) < 0 ? -EBADF : start;
}

/* All that a tree which Landlock granted would need: the kernel makes the call. */
static int pass(const struct call *call, const unsigned long long *args)
{
    if (call->nr != SYS_openat && call->nr != SYS_mkdirat && call->nr != SYS_unlinkat)
        return CALL_CONTINUE;
    char path[PATH_MAX];
    AUTO_FD int start = look(call, args, path);
    (void)start;
    return CALL_CONTINUE;
}

/* To make the call it also needs the caller's umask, and to see that the caller is still there.
 * This one has no policy, follows no link with care, takes no lock and keeps no journal. */
static int perform(const struct call *call, const unsigned long long *args)
{
    bool sets_times = call->nr == SYS_utimensat && !args[1] && args[2];
    bool creates = call->nr == SYS_openat && args[2] & O_EXCL;
    if (!sets_times && !creates && call->nr != SYS_mkdirat && call->nr != SYS_unlinkat)
        return CALL_CONTINUE;

    char path[PATH_MAX];
    struct timespec times[2];
    AUTO_FD int fd = look(call, args, path);
    int result = sets_times ? call_read(call, args[2], times, sizeof times) : 0;
    if (result == 0)
        result =
            creates || call->nr == SYS_mkdirat ? call_confirm_creation(call) : call_confirm(call);
    if (result < 0)
        return result;
    if (creates)
        return create(call, fd, path, (int)args[2], (mode_t)args[3]);
    if (sets_times)
        return sys_result(futimens(fd, times));
    if (call->nr == SYS_mkdirat)
        return sys_result(mkdirat(fd, path, (mode_t)args[2]));
    return sys_result(unlinkat(fd, path, (int)args[2]));
}

static void *serve(void *unused)
{
    sem_wait(&broker.attached);
    ioctl(broker.listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    for (;;) {
        struct seccomp_notif request = { 0 };
        if (ioctl(broker.listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
            continue;
        struct call call = { &broker, .id = request.id, (pid_t)request.pid, request.data.nr };
        call_answer(&broker, call.id, handle ? handle(&call, request.data.args) : CALL_CONTINUE);
    }
    return unused;
}

int floor_broker(char **argv, floor_handler *handler)
{
    handle = handler;
    broker.config.proc = open("/proc", O_PATH | O_CLOEXEC);
    broker.own_fds = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    broker.umask = umask(0);
    umask(broker.umask);
    sem_init(&broker.attached, 0, 0);
    if (thread_start_detached(serve, NULL) < 0) /* first, so that it is not under the filter */
        return 1;
    broker.listener = floor_filter(traits);
    sem_post(&broker.attached);
    return floor_run(argv, 0, false);
}

int floor_empty_broker(char **argv)
{
    return floor_broker(argv, NULL);
}

int floor_passing_broker(char **argv)
{
    return floor_broker(argv, pass);
}

int floor_least_broker(char **argv)
{
    return floor_broker(argv, perform);
}

int floor_confined_broker(char **argv)
{
    const char *here = ".";
    struct plan plan = { .landlock_abi = landlock_abi(), .roots = { .items = &here, .len = 1 } };
    if (privileges_limit(&(struct err){ 0 }) < 0 ||
        landlock_confine_broker(&plan, &(struct err){ 0 }) < 0)
        return 1;
    return floor_least_broker(argv);
}

int floor_empty_reader(char **argv)
{
    traits |= TRAIT_READS;
    return floor_broker(argv, NULL);
}
