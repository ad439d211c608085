#include "supervisor/holder.h"

#include "base/fd.h"
#include "base/title.h"
#include "enter/extras/id_maps.h"
#include "enter/extras/loopback.h"
#include "ipc/message.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    IDLE_SECONDS = 10,
    IDLE_SECONDS_WITH_NAMES = 30 * 60, /* it has approvals to remember */
    FIRST_FREE_FD = HOLDER_SOCKETS + 1,
};

struct holder {
    int runtime, channel, file;
    const char *name;
};

static struct flock holders_byte(void)
{
    return (struct flock){ .l_type = F_WRLCK, .l_len = 1 };
}

static int take_descriptors(struct holder *holder, const struct session_record *record,
                            struct err *err)
{
    int kept[] = { holder->runtime = fcntl(holder->runtime, F_DUPFD_CLOEXEC, FIRST_FREE_FD),
                   holder->channel = fcntl(holder->channel, F_DUPFD_CLOEXEC, FIRST_FREE_FD) };
    if (fd_close_others(kept, 2) < 0)
        return err_sys(err, "close the caller's descriptors");
    fd_release_streams(STDERR_FILENO + 1);
    for (int fd = HOLDER_RECORD; fd < FIRST_FREE_FD; fd++)
        if (memfd_create("cordon-session", MFD_CLOEXEC) != fd)
            return err_sys(err, "make the session's memory");
    struct flock lock = holders_byte();
    holder->file = openat(holder->runtime, holder->name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd_write_all(HOLDER_RECORD, record, sizeof *record) < 0 || holder->file < 0 ||
        fcntl(holder->file, F_SETLK, &lock) < 0)
        return err_sys(err, "lock the session's file");
    return 0;
}

static unsigned idle_seconds(void)
{
    struct stat names;
    return fstat(HOLDER_NAMES, &names) == 0 && names.st_size > 0 ? IDLE_SECONDS_WITH_NAMES
                                                                 : IDLE_SECONDS;
}

/* Each command touches the file, and shares its lock until its last process has gone. */
static void wait_until_idle(const struct holder *holder, unsigned seconds)
{
    struct stat seen = { 0 }, now;
    while (TEMP_FAILURE_RETRY(flock(holder->file, LOCK_EX)) == 0 &&
           fstat(holder->file, &now) == 0 && now.st_nlink > 0) {
        if (memcmp(&now.st_mtim, &seen.st_mtim, sizeof now.st_mtim) == 0) {
            unlinkat(holder->runtime, holder->name, 0);
            return;
        }
        seen = now;
        flock(holder->file, LOCK_UN);
        sleep(seconds ? seconds : idle_seconds());
    }
}

_Noreturn static void hold(struct holder *holder, const struct session_record *record,
                           unsigned long namespaces)
{
    const char *idle = getenv("CORDON_SESSION_IDLE");
    unsigned seconds = idle ? (unsigned)strtoul(idle, NULL, 10) : 0;
    for (char **variable = environ; *variable; variable++)
        explicit_bzero(*variable, strlen(*variable));
    title_set("cordon (session)");
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_IGN); /* reaps the inits, which are its orphans */

    struct err err = { 0 };
    struct message go;
    struct message_space space;
    if (setsid() < 0 || chdir("/") < 0 || message_receive(holder->channel, &go, &space) <= 0)
        _exit(1);
    if (take_descriptors(holder, record, &err) == 0 && namespaces)
        loopback_configure(&err);
    struct message answer = { err.code ? MSG_FAILED : MSG_STARTED,
                              .failure.error = (uint64_t)err.code, .text = err.text };
    message_send(holder->channel, &answer);
    close(holder->channel);
    if (!err.code)
        wait_until_idle(holder, seconds);
    _exit(0);
}

static int await_holder(pid_t pid, int channel, unsigned long namespaces, struct err *err)
{
    struct message answer;
    struct message_space space;
    if (namespaces && id_maps_write(pid, err) < 0)
        return err_result(err);
    message_send(channel, &(struct message){ .type = MSG_GO });
    if (message_receive(channel, &answer, &space) <= 0)
        return err_set(err, EPIPE, "the session ended as it started");
    return answer.type == MSG_STARTED ? 0
                                      : err_set(err, (int)answer.failure.error, "%s", answer.text);
}

pid_t holder_start(int runtime, const char *name, const struct session_record *record,
                   unsigned long namespaces, struct err *err)
{
    int ends[2];
    if (message_pair(ends, err) < 0)
        return err_result(err);
    AUTO_FD int ours = ends[0], theirs = ends[1];
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0); /* or no later supervisor could enter */
    pid_t pid = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0) {
        close(ours);
        hold(&(struct holder){ runtime, theirs, -1, name }, record, namespaces);
    }
    if (pid < 0)
        return err_sys(err, namespaces ? "create a user namespace" : "start the session");
    fd_drop(&theirs);
    if (await_holder(pid, ours, namespaces, err) == 0)
        return pid;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return err_result(err);
}

pid_t holder_of(int file)
{
    struct flock lock = holders_byte();
    return fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

int holder_open(pid_t holder, enum holder_fd which)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", holder, which);
    return open(path, O_RDWR | O_CLOEXEC);
}
