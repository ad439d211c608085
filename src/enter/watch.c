#include "enter/watch.h"

#include "base/fd.h"
#include "base/mem.h"
#include "broker/hostview/moved.h"
#include "enter/leftovers.h"
#include "ipc/message.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum event {
    SUPERVISOR_GONE,
    CHILD_CHANGED,
};

/* On the stack, each of its pages would be touched. */
static struct message_space space;

static void deliver(const struct watch *watch, int signal, bool to_group)
{
    /* A key's signal goes to whichever job has the terminal, as it would outside. */
    pid_t job = to_group && watch->terminal >= 0 ? tcgetpgrp(watch->terminal) : 0;
    if (job > 1 && job != watch->command && job != getpgrp())
        kill(-job, signal);
    if (!to_group || kill(-watch->command, signal) < 0)
        kill(watch->command, signal);
}

static void greet_mender(struct watch *watch, int channel)
{
    AUTO_FD int view = openat(watch->proc, "self/ns/mnt", O_RDONLY | O_CLOEXEC);
    watch->mender = channel;
    message_send(channel, &(struct message){ MSG_MOUNTS, .fds = { view }, .fd_count = view >= 0 });
}

static void answer_mender(struct watch *watch)
{
    struct message question;
    if (message_receive(watch->mender, &question, &space) <= 0) {
        fd_drop(&watch->mender);
        return;
    }
    bool is_own = watch->broker && broker_has_made(watch->broker, question.text);
    if (watch->broker && !is_own)
        moved_hold(watch->broker, question.text);
    message_send(watch->mender, &(struct message){ MSG_IS_OWN, .is_own = is_own });
}

static bool needs_doubles(const struct watch *watch)
{
    return !plan_has(watch->plan, TRAIT_HOST_PROCESSES);
}

static enum event next_event(struct watch *watch, int children, bool delivers)
{
    for (;;) {
        struct pollfd sources[] = { { children, POLLIN, 0 },
                                    { watch->supervisor, POLLIN, 0 },
                                    { watch->mender, POLLIN, 0 } };
        struct signalfd_siginfo signal;
        struct message message;
        int timeout = needs_doubles(watch) ? servers_watch(&watch->servers) : -1;
        if (poll(sources, COUNT(sources), timeout) <= 0)
            continue;
        if (sources[2].revents)
            answer_mender(watch);
        if (sources[0].revents && read(children, &signal, sizeof signal) > 0)
            return CHILD_CHANGED;
        if (!sources[1].revents)
            continue;
        if (message_receive(watch->supervisor, &message, &space) <= 0)
            return SUPERVISOR_GONE;
        if (message.type == MSG_SIGNAL && delivers)
            deliver(watch, (int)message.signal.number, message.signal.to_group);
        if (message.type == MSG_MENDER)
            greet_mender(watch, message.fds[0]);
    }
}

static void tell_exit(const struct watch *watch, int status, bool lingers)
{
    struct rusage used = { 0 };
    getrusage(RUSAGE_CHILDREN, &used);
    timeradd(&used.ru_utime, &used.ru_stime, &used.ru_utime);
    uint64_t cpu = (uint64_t)(used.ru_utime.tv_sec * 1000000 + used.ru_utime.tv_usec);
    struct message exited = { MSG_EXITED,
                              .exit = { .wait_status = (uint64_t)status,
                                        .lingers = lingers,
                                        .cpu_us = cpu,
                                        .peak_bytes = (uint64_t)used.ru_maxrss << 10 } };
    message_send(watch->supervisor, &exited);
}

/* Returns false if the supervisor went first, or the command cannot be waited for. */
static bool await_exit(struct watch *watch, int children, int *status)
{
    for (;;) {
        pid_t pid = waitpid(-1, status, WNOHANG | WUNTRACED | __WALL);
        if (pid < 0 || (pid == 0 && next_event(watch, children, true) != CHILD_CHANGED))
            return false;
        if (pid == watch->command && !WIFSTOPPED(*status))
            return true;
        if (pid == watch->command)
            message_send(watch->supervisor, &(struct message){ .type = MSG_STOPPED });
    }
}

static void end_leftovers(const struct watch *watch)
{
    AUTO_BUF struct buf names = { 0 };
    leftovers_end(watch->proc, &names);
    if (names.len > 0)
        message_send_notice(watch->supervisor,
                            (struct notice){ NOTICE_LEFTOVERS, .name = names.data });
}

void watch_command(struct watch *watch)
{
    watch->mender = -1;
    watch->servers = (struct servers){ .proc = watch->proc, .reports = watch->supervisor };
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    /* A signalfd misses what any thread leaves unblocked. */
    AUTO_FD int children = sigprocmask(SIG_BLOCK, &child, NULL) < 0
                               ? -1
                               : signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    /* From here on the channel tells of the supervisor's death. Init then ends the processes
     * itself, the broker finishes its call, and the journal gets the moment of the stop. */
    if (watch->broker)
        prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0);
    int status = 0;
    bool exited = children >= 0 && await_exit(watch, children, &status);
    input_return_offset(&watch->input);
    bool lingers = exited && plan_has(watch->plan, TRAIT_SESSION) && leftovers_remain();

    if (lingers) {
        fd_release_streams(STDERR_FILENO + 1);
        if (needs_doubles(watch))
            servers_keep(&watch->servers);
        tell_exit(watch, status, true);
        while (leftovers_remain() && next_event(watch, children, false) == CHILD_CHANGED)
            continue;
    } else if (exited) {
        end_leftovers(watch);
    }
    leftovers_kill(watch->proc);
    if (watch->broker)
        broker_finish(watch->broker);
    if (exited)
        tell_exit(watch, status, false);
}
