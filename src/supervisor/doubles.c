#include "supervisor/doubles.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/title.h"
#include "broker/hostview/liveness.h"
#include "broker/processes.h"
#include "enter/extras/numbering.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ATTEMPTS_MAX = 8,    /* another process can take the number first */
    FIRST_PAUSE_MS = 10, /* for that one to end; they grow */
    HELD_PAUSE_MS = 80,  /* the longest for which the writer of the file is held */
    LAST_PAUSE_MS = 1000,
    NEAR = 32, /* from here on each new process could be the double */
    STEP = 8,  /* numbers used up between two looks. Those in use are skipped as well */
    STRIDE = 128,
    STRIDE_FROM = 512,
    FAR = 1 << 17,    /* numbers, which take seconds */
    CAUGHT_UP = 1024, /* numbers, of the sandbox's lead */
    FDINFO_MAX = 4096,
};

struct original {
    int process; /* a pidfd */
    pid_t number;
    bool has_double;
    int attempts;
    long distance; /* at the start */
};

struct originals {
    struct original items[MESSAGE_FDS];
    size_t len;
    int waiter; /* the broker goes on when this is closed */
};

/* Its number in the innermost namespace, or 0 if it is in none or has gone. */
static pid_t inner_number(int process)
{
    char path[48];
    AUTO_BUF struct buf info = { 0 };
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", process);
    file_read(AT_FDCWD, path, FDINFO_MAX, &info);
    return liveness_inner_number(buf_str(&info));
}

static bool has_ended(const struct original *original)
{
    return poll(&(struct pollfd){ original->process, POLLIN, 0 }, 1, 0) != 0;
}

static void pass_signal(const struct original *original, int number)
{
    syscall(SYS_pidfd_send_signal, original->process, number, NULL, 0);
}

_Noreturn static void be_double(const struct original *original)
{
    sigset_t all;
    sigfillset(&all);
    fd_close_others(&original->process, 1);
    struct pollfd polls[] = { { original->process, POLLIN, 0 },
                              { signalfd(-1, &all, SFD_NONBLOCK), POLLIN, 0 } };
    struct signalfd_siginfo info;
    while (poll(polls, COUNT(polls), -1) < 0 || !polls[0].revents)
        if (read(polls[1].fd, &info, sizeof info) > 0)
            pass_signal(original, (int)info.ssi_signo);
    _exit(0);
}

/* The call takes its number before it finds that it cannot return the pidfd, so no process has to
 * be run and reaped. */
static void use_up(long count)
{
    while (count-- > 0)
        syscall(SYS_clone, CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_PIDFD, NULL,
                NULL, NULL, NULL);
}

static bool is_wanted(const struct original *original)
{
    return !original->has_double && original->attempts <= ATTEMPTS_MAX && !has_ended(original);
}

static bool is_free(pid_t number)
{
    return kill(number, 0) < 0 && errno == ESRCH;
}

/* Goes round the host's numbers once at most. */
static void take_number(struct original *original, int *waiter)
{
    long before = LONG_MAX;
    while (is_wanted(original) && is_free(original->number)) {
        struct numbering host = numbering_of_host();
        long distance = numbering_distance(host, original->number);
        if (original->number >= host.limit || distance >= before)
            return;
        before = distance;
        if (distance > FAR && *waiter >= 0) {
            fd_drop(waiter);
            setpriority(PRIO_PROCESS, 0, PRIO_MAX);
        }
        if (distance > NEAR) {
            use_up(distance > STRIDE_FROM ? STRIDE : STEP);
            continue;
        }
        pid_t child = fork();
        if (child == 0 && getpid() == original->number)
            be_double(original);
        if (child == 0)
            _exit(0);
        original->has_double = child == original->number;
        if (child > 0 && !original->has_double)
            waitpid(child, NULL, 0);
    }
}

/* The host has caught up with the sandbox, which has to get ahead again for its next server.
 * The two descriptors lead to its user and process namespaces. */
_Noreturn static void move_ahead(int users, int processes)
{
    struct numbering host = numbering_of_host();
    if (setns(users, CLONE_NEWUSER) == 0 && setns(processes, CLONE_NEWPID) == 0 && fork() == 0)
        numbering_begin(open("/", O_PATH), host, &(struct pids){ 0 });
    wait(NULL);
    _exit(0);
}

/* SIGKILL cannot be caught, so it is passed on from here. */
static void reap(const struct originals *all, int options)
{
    int status;
    for (pid_t child; (child = waitpid(-1, &status, options)) > 0;)
        vec_each (original, all)
            if (original->has_double && original->number == child && WIFSIGNALED(status))
                pass_signal(original, SIGKILL);
}

/* Returns whether any is left without a double. */
static bool attempt(struct originals *all)
{
    const struct original *alive = NULL;
    bool is_any_left = false, has_moved = false;
    vec_each (original, all) {
        bool is_due = is_wanted(original) && is_free(original->number);
        original->attempts += is_due;
        has_moved |= is_due;
        take_number(original, &all->waiter);
        is_any_left |= is_wanted(original);
        alive = has_ended(original) ? alive : original;
    }
    if (alive && has_moved && fork() == 0)
        move_ahead(alive->process, alive->process);
    return is_any_left;
}

static int compare(const void *left, const void *right)
{
    const struct original *first = left, *second = right;
    return (int)(first->distance - second->distance);
}

static bool is_a_double(pid_t number)
{
    struct process_status status;
    AUTO_FD int proc = open("/proc", O_PATH | O_CLOEXEC);
    return process_status(proc, number, &status) == 0 && text_is(status.name, LIVENESS_DOUBLE);
}

_Noreturn static void keep(const struct message *message)
{
    sigset_t every;
    sigfillset(&every);
    sigprocmask(SIG_SETMASK, &every, NULL);
    setsid();
    title_set("cordon (double)");
    prctl(PR_SET_NAME, LIVENESS_DOUBLE, 0, 0, 0);
    fd_release_streams(STDERR_FILENO + 1);
    if (fd_close_others(message->fds, message->fd_count) < 0 || chdir("/") < 0)
        _exit(1);

    struct originals all = { .waiter = message->fds[0] };
    for (size_t i = 1; i < message->fd_count; i++) {
        struct original original = { message->fds[i], .number = inner_number(message->fds[i]) };
        original.distance = numbering_distance(numbering_of_host(), original.number);
        if (original.number > 0 && !is_a_double(original.number))
            all.items[all.len++] = original;
    }
    qsort(all.items, all.len, sizeof *all.items, compare);
    for (int pause = FIRST_PAUSE_MS; attempt(&all); pause *= pause < LAST_PAUSE_MS ? 2 : 1) {
        if (pause > HELD_PAUSE_MS)
            fd_drop(&all.waiter);
        poll(NULL, 0, pause);
        reap(&all, WNOHANG);
    }
    fd_drop(&all.waiter);
    reap(&all, 0);
    _exit(0);
}

/* Returns true in a process that nobody waits for. */
static bool fork_orphan(void)
{
    pid_t child = fork();
    if (child == 0 && fork() == 0)
        return true;
    if (child == 0)
        _exit(0);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return false;
}

void doubles_start(const struct message *message)
{
    if (fork_orphan())
        keep(message);
}

void doubles_keep_ahead(int proc, long *mark)
{
    long last = numbering_of_host().last;
    if (*mark && labs(last - *mark) < CAUGHT_UP)
        return;
    *mark = last;
    if (!fork_orphan())
        return;
    title_set("cordon (double)");
    fd_release_streams(STDERR_FILENO + 1);
    /* Init's own link is shut, so any other process's has to do. */
    DIR *listing = fd_close_others(&proc, 1) == 0 ? dir_open(proc, ".") : NULL;
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        char name[32];
        snprintf(name, sizeof name, "%ld/ns/pid", strtol(entry->d_name, NULL, 10));
        AUTO_FD int processes = openat(proc, name, O_RDONLY | O_CLOEXEC);
        int users = ioctl(processes, NS_GET_USERNS);
        if (users >= 0)
            move_ahead(users, processes);
    }
    _exit(0);
}
