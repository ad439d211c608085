#include "broker/call.h"

#include "base/fd.h"
#include "base/kernel.h"
#include "base/mem.h"
#include "base/text.h"
#include "broker/processes.h"
#include "ipc/message.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    PAGE_MIN = 4096,
    USUAL_STRING = 256,
    PIDFD_OF_THREAD = O_EXCL, /* PIDFD_THREAD, in headers newer than ours may be */
};

static int open_memory(const struct call *call, int access)
{
    char name[32];
    snprintf(name, sizeof name, "%d/mem", call->tid);
    int fd = sys_result(openat(call->broker->config.proc, name, access | O_CLOEXEC));
    if (fd == -EACCES && !call->broker->warned_unreadable) {
        call->broker->warned_unreadable = true;
        call_notice(call, (struct notice){ .kind = NOTICE_NOT_DUMPABLE });
    }
    return fd;
}

enum direction {
    FROM_CALLER,
    TO_CALLER,
};

static int transfer(const struct call *call, enum direction way, uint64_t address, void *bytes,
                    size_t len)
{
    static const struct {
        __typeof__(process_vm_readv) *direct;
        __typeof__(preadv) *by_file;
        int access;
    } ways[] = { [FROM_CALLER] = { process_vm_readv, preadv, O_RDONLY },
                 [TO_CALLER] = { process_vm_writev, pwritev, O_WRONLY } };
    struct iovec ours = { bytes, len }, theirs = { (void *)address, len };
    ssize_t done = ways[way].direct(call->tid, &ours, 1, &theirs, 1, 0);
    /* Some containers refuse those calls, and leave /proc/PID/mem. */
    if (done < 0 && (errno == EPERM || errno == ENOSYS)) {
        AUTO_FD int memory = open_memory(call, ways[way].access);
        if (memory == -EACCES)
            return memory;
        done = ways[way].by_file(memory, &ours, 1, (off_t)address);
    }
    return done == (ssize_t)len ? 0 : -EFAULT;
}

int call_read(const struct call *call, uint64_t address, void *out, size_t len)
{
    return transfer(call, FROM_CALLER, address, out, len);
}

int call_write(const struct call *call, uint64_t address, const void *bytes, size_t len)
{
    if (call_confirm(call) < 0)
        return -ESRCH;
    return transfer(call, TO_CALLER, address, (void *)bytes, len);
}

int call_read_string(const struct call *call, uint64_t address, char *out, size_t size)
{
    if (call->broker->before_exec)
        return (size_t)snprintf(out, size, "%s", (const char *)address) < size ? 0 : -ENAMETOOLONG;
    for (size_t have = 0; have < size;) {
        /* The page after the string's end may not be mapped. */
        size_t len = PAGE_MIN - (address + have) % PAGE_MIN;
        if (have == 0 && len > USUAL_STRING)
            len = USUAL_STRING;
        if (len > size - have)
            len = size - have;
        int result = call_read(call, address + have, out + have, len);
        if (result < 0 || memchr(out + have, '\0', len))
            return result;
        have += len;
    }
    return -ENAMETOOLONG;
}

static void keep(struct kept_fd *slot, pid_t id, int fd)
{
    if (slot->id)
        fd_drop(&slot->fd);
    *slot = (struct kept_fd){ id, fd };
}

static int read_status(const struct call *call, struct process_status *out)
{
    struct broker *broker = call->broker;
    struct kept_fd *slot = &broker->status_files[(size_t)call->tid % COUNT(broker->status_files)];
    if (slot->id == call->tid && process_status_read(slot->fd, out) == 0)
        return 0;
    keep(slot, call->tid, process_status_open(broker->config.proc, call->tid));
    if (slot->fd < 0)
        return slot->fd;
    return process_status_read(slot->fd, out);
}

pid_t call_process(const struct call *call)
{
    struct process_status status;
    int result = read_status(call, &status);
    if (result < 0)
        return result;
    return status.process;
}

bool call_is_gits(const struct call *call)
{
    struct process_status status;
    return read_status(call, &status) == 0 && text_is(status.name, "git");
}

/* The descriptor of the thread `id`, which before Linux 6.9 has to be a process's first. */
static int copy_from(struct broker *broker, pid_t id, int fd)
{
    struct kept_fd *slot = &broker->pidfds[(size_t)id % COUNT(broker->pidfds)];
    if (slot->id == id) {
        int copy = sys_result(syscall(SYS_pidfd_getfd, slot->fd, fd, 0));
        if (copy >= 0)
            return copy;
    }
    int thread = (int)syscall(SYS_pidfd_open, id, PIDFD_OF_THREAD);
    if (thread < 0)
        thread = (int)syscall(SYS_pidfd_open, id, 0);
    if (thread < 0)
        return -ESRCH;
    keep(slot, id, thread);
    return sys_result(syscall(SYS_pidfd_getfd, thread, fd, 0));
}

int call_copy_fd(const struct call *call, int fd)
{
    int copy = copy_from(call->broker, call->tid, fd);
    if (copy == -ESRCH)
        return copy_from(call->broker, call_process(call), fd);
    return copy;
}

int call_pin_fd(const struct call *call, int fd)
{
    /* Much the quicker way, and the only one for a process that is not dumpable. */
    if (fd != AT_FDCWD && !call_has(call, TRAIT_NO_GETFD)) {
        int copy = copy_from(call->broker, call->tid, fd);
        if (copy >= 0)
            return copy;
    }
    char name[48];
    if (fd == AT_FDCWD)
        snprintf(name, sizeof name, "%d/cwd", call->tid);
    else
        snprintf(name, sizeof name, "%d/fd/%d", call->tid, fd);
    int pinned = sys_result(openat(call->broker->config.proc, name, O_PATH | O_CLOEXEC));
    if (pinned == -EACCES && fd != AT_FDCWD)
        return call_copy_fd(call, fd);
    if (pinned == -ENOENT)
        return -EBADF;
    return pinned;
}

int call_confirm(const struct call *call)
{
    return ioctl(call->broker->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0 ? -ESRCH : 0;
}

int call_confirm_creation(const struct call *call)
{
    struct process_status status;
    int result = read_status(call, &status);
    if (result < 0)
        return result;
    if (status.umask != call->broker->umask)
        umask(call->broker->umask = status.umask);
    return call_confirm(call);
}

void call_give_up(const char *what)
{
    text_warn("the broker cannot %s: %s", what, strerror(errno));
    _exit(EXIT_CANNOT_START);
}

void call_answer(const struct broker *broker, uint64_t id, int result)
{
    struct seccomp_notif_resp response = { .id = id };
    if (result == CALL_ANSWERED)
        return;
    if (result == CALL_CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = result;
    else
        response.val = result;
    /* With these two errors nobody is waiting. With any other, the caller would wait for ever. */
    if (TEMP_FAILURE_RETRY(ioctl(broker->listener, SECCOMP_IOCTL_NOTIF_SEND, &response)) < 0 &&
        errno != ENOENT && errno != EINPROGRESS)
        call_give_up("answer a call");
}

static int add_fd(const struct call *call, int fd, int flags, unsigned how, int number)
{
    struct seccomp_notif_addfd request = { .id = call->id,
                                           .flags = how,
                                           .srcfd = (unsigned)fd,
                                           .newfd = (unsigned)number,
                                           .newfd_flags = (unsigned)(flags & O_CLOEXEC) };
    return sys_result(ioctl(call->broker->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request));
}

int call_give_fd(const struct call *call, int fd, int flags)
{
    return add_fd(call, fd, flags, 0, 0);
}

int call_answer_fd(const struct call *call, int fd, int flags)
{
    int result = add_fd(call, fd, flags, SECCOMP_ADDFD_FLAG_SEND, 0);
    if (result < 0)
        return result;
    return CALL_ANSWERED;
}

int call_replace_fd(const struct call *call, int fd, int number, int flags)
{
    int result = add_fd(call, fd, flags, SECCOMP_ADDFD_FLAG_SETFD, number);
    if (result < 0)
        return result;
    return 0;
}

int call_refuse(const struct call *call, struct refusal refusal)
{
    if (refusal.blocked.target)
        call_report(call, &refusal.blocked);
    return refusal.error;
}

void call_report(const struct call *call, const struct blocked *blocked)
{
    message_send_blocked(call->broker->config.reports, blocked);
}

void call_notice(const struct call *call, struct notice notice)
{
    message_send_notice(call->broker->config.reports, notice);
}
