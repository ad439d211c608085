#include "cli/run/split.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/process.h"
#include "base/text.h"
#include "base/title.h"
#include "cli/run/decide.h"
#include "cli/run/host.h"
#include "ipc/message.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STREAMS = 3,
    REPLY = STREAMS,    /* among the descriptors of MSG_PART */
    INHERITED_MIN = 60, /* clear of those that a line may name */
};

static const int relayed_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1, SIGUSR2,
                                       SIGALRM, SIGTSTP, SIGCONT, SIGWINCH, 0 };

/* Outside. */

/* A program that opens /dev/stdout could write to a file that the sandbox could only read. */
static bool is_fit(int fd, int stream)
{
    struct stat st;
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && !(flags & O_PATH) && fstat(fd, &st) == 0 && !S_ISDIR(st.st_mode) &&
           (stream == STDIN_FILENO || !S_ISREG(st.st_mode) || flags & O_ACCMODE);
}

/* The parts before this one may have left something for it to run, so it is judged again. */
static int guard(const struct settings *settings, const char *text, struct err *err)
{
    struct arena *arena = settings->arena;
    struct strings dropped = { 0 };
    struct line_request request = cli_line_request(arena, text, false);
    struct line_decision now = policy_decide_line(arena, &settings->policy, &request);
    if (!now.on_host || now.permission == VERDICT_DENY)
        return err_set(err, EPERM, "%s",
                       now.on_host ? now.permission_reason : now.placement_reason);
    if (host_guard_path(arena, &settings->policy, &now, &dropped, err) < 0)
        return err_result(err);
    return host_guard_directory(arena, &settings->policy, err);
}

_Noreturn static void start_command(const struct settings *settings, const char *text,
                                    const int *streams, const sigset_t *mask)
{
    struct err err = { .text = "a stream is not open in the way that it is used" };
    bool are_fit = true;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    umask_restore();
    for (int stream = 0; stream < STREAMS; stream++)
        are_fit &= is_fit(streams[stream], stream) && dup2(streams[stream], stream) == stream;
    if (are_fit && guard(settings, text, &err) == 0) {
        execl(HOST_SHELL, "bash", "-c", "--", text, (char *)NULL);
        err_format_errno(&err, "start bash");
    }
    text_warn("refused: `%.100s` does not run on the host: %s", text, err.text);
    _exit(EXIT_REFUSED);
}

/* The command ends with its stand-in, as it would have with the sandbox. */
_Noreturn static void attend(const struct settings *settings, const char *text,
                             struct message *call)
{
    sigset_t children = process_signals((const int[]){ SIGCHLD, 0 }), before;
    sigset_t relayed = process_signals(relayed_signals);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &children, &before);
    int stand_in = fd_move(&call->fds[REPLY]), ended = signalfd(-1, &children, SFD_CLOEXEC), status;
    pid_t command = ended < 0 ? -1 : fork();
    if (command == 0)
        start_command(settings, text, call->fds, &before);
    if (command < 0)
        _exit(EXIT_FAILURE);
    setpgid(command, command);
    message_close_fds(call);

    while (waitpid(command, &status, WNOHANG) == 0) {
        struct pollfd polls[] = { { ended, POLLIN, 0 }, { stand_in, POLLIN, 0 } };
        struct signalfd_siginfo info;
        struct message message;
        struct message_space space;
        poll(polls, COUNT(polls), -1);
        if (polls[0].revents && read(ended, &info, sizeof info) > 0)
            continue;
        if (message_receive(stand_in, &message, &space) <= 0) {
            kill(-command, SIGKILL);
            _exit(0);
        }
        message_close_fds(&message);
        if (sigismember(&relayed, (int)message.signal.number) == 1)
            kill(-command, (int)message.signal.number);
    }
    message_send(stand_in, &(struct message){ MSG_EXITED, .exit.wait_status = (unsigned)status });
    _exit(0);
}

_Noreturn static void serve(const struct settings *settings, const struct leavers *leavers,
                            int channel)
{
    bool started[LEAVERS_MAX] = { false };
    struct message call;
    struct message_space space;
    title_set("cordon (host parts)");
    prctl(PR_SET_DUMPABLE, 0); /* it has the caller's whole environment */
    setsid();
    fd_release_streams(STREAMS);
    fd_close_others(&channel, 1);
    signal(SIGCHLD, SIG_IGN);
    for (size_t left = leavers->len; left > 0 && message_receive(channel, &call, &space) > 0;) {
        if (call.type == MSG_PART && call.fd_count == REPLY + 1 && call.part < leavers->len &&
            !started[call.part]) {
            started[call.part] = true;
            left--;
            if (fork() == 0) {
                close(channel);
                attend(settings, leavers->items[call.part].text, &call);
            }
        }
        message_close_fds(&call);
    }
    _exit(0);
}

int split_begin(const struct settings *settings, const struct line_decision *decision,
                const char **script, struct err *err)
{
    const char *cordon;
    int ends[2];
    if (process_binary(settings->arena, &cordon, err) < 0 || message_pair(ends, err) < 0)
        return err_result(err);
    AUTO_FD int ours = ends[0], theirs = ends[1];
    AUTO_FD int inherited = fcntl(theirs, F_DUPFD, INHERITED_MIN);
    pid_t pid = inherited < 0 ? -1 : fork();
    if (pid == 0)
        serve(settings, &decision->leavers, ours);
    if (pid < 0)
        return err_sys(err, "start the process for the line's host parts");
    AUTO_BUF struct buf stand_in = { 0 };
    text_shell_quote(&stand_in, cordon);
    buf_printf(&stand_in, " " SPLIT_STAND_IN " %d", inherited);
    *script = split_script(settings->arena, *script, &decision->leavers, stand_in.data);
    return fd_move(&inherited);
}

/* Inside. */

/* Bash stops a line at Ctrl-C only if the command died of it. */
static int pass_on_status(int status)
{
    sigset_t interrupt = process_signals((const int[]){ SIGINT, 0 });
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    if (WTERMSIG(status) == SIGINT && raise(SIGINT) == 0)
        sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    return 128 + WTERMSIG(status);
}

int split_stand_in(char **args, struct err *err)
{
    int ends[2];
    if (!args[0] || !args[1] || args[2])
        return err_set(err, EINVAL, SPLIT_STAND_IN " is for the lines that cordon splits");
    if (message_pair(ends, err) < 0)
        return err_result(err);
    sigset_t relayed = process_signals(relayed_signals);
    sigprocmask(SIG_BLOCK, &relayed, NULL);
    AUTO_FD int outside = ends[0], theirs = ends[1], signals = signalfd(-1, &relayed, SFD_CLOEXEC);
    struct message message = { MSG_PART, .part = strtoull(args[1], NULL, 10),
                               .fds = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, theirs },
                               .fd_count = REPLY + 1 };
    if (message_send((int)strtol(args[0], NULL, 10), &message) < 0)
        return err_set(err, EPERM, "the line has no such command left to run on the host");
    /* The command alone decides when its pipes close. */
    fd_drop(&theirs);
    fd_release_streams(STDERR_FILENO);

    struct pollfd polls[] = { { outside, POLLIN, 0 }, { signals, POLLIN, 0 } };
    while (poll(polls, COUNT(polls), -1) < 0 || !polls[0].revents) {
        struct signalfd_siginfo info;
        if (!polls[1].revents || read(signals, &info, sizeof info) <= 0)
            continue;
        message_send(outside, &(struct message){ MSG_SIGNAL, .signal.number = info.ssi_signo });
    }
    struct message_space space;
    if (message_receive(outside, &message, &space) <= 0)
        return err_set(err, EPERM, "the line has no such command left to run on the host");
    return pass_on_status((int)message.exit.wait_status);
}
