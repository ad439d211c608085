/* brokers: the least that a trap can cost, and the least that a call made for another can. */
#include "floor.h"

#include "base/fd.h"
#include "base/kernel.h"
#include "broker/call.h"
#include "broker/waiter.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct broker broker;
static floor_handler *handle;

static int create(const struct call *call, int dir, const char *path, int flags, mode_t mode)
{
    AUTO_FD int fd = openat(dir, path, flags, mode);
    return fd < 0 ? -errno : call_answer_fd(call, fd, flags);
}

/* No broker can leave these steps out: copy the arguments, take the caller's descriptor, see that
 * the caller is still there, make the call. It never learns which file it is changing. */
static int perform(const struct call *call, const unsigned long long *args)
{
    bool sets_times = call->nr == SYS_utimensat && !args[1] && args[2];
    bool creates = call->nr == SYS_openat && args[2] & O_EXCL;
    if (!sets_times && !creates && call->nr != SYS_mkdirat && call->nr != SYS_unlinkat)
        return CALL_CONTINUE;

    char path[PATH_MAX];
    struct timespec times[2];
    int result = sets_times ? call_read(call, args[2], times, sizeof times)
                            : call_read_string(call, args[1], path, sizeof path);
    AUTO_FD int fd = ((int)args[0] == AT_FDCWD ? call_pin_fd : call_copy_fd)(call, (int)args[0]);
    if (result < 0 || (result = fd) < 0 || (result = call_confirm(call)) < 0)
        return result;
    if (creates)
        return create(call, fd, path, (int)args[2], (mode_t)args[3]);
    result = sets_times                ? futimens(fd, times)
             : call->nr == SYS_mkdirat ? mkdirat(fd, path, (mode_t)args[2])
                                       : unlinkat(fd, path, (int)args[2]);
    return result < 0 ? -errno : 0;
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
    sem_init(&broker.attached, 0, 0);
    if (waiter_thread(serve, NULL) < 0) /* first, so that it is not under the filter */
        return 1;
    broker.listener = floor_filter(TRAIT_BROKER);
    sem_post(&broker.attached);
    return floor_run(argv, 0, false);
}

int floor_empty_broker(char **argv)
{
    return floor_broker(argv, NULL);
}

int floor_blind_broker(char **argv)
{
    return floor_broker(argv, perform);
}
