/* floor: what the kernel's mechanisms cost with no policy at all.
 *
 *     floor traps PROGRAM...        cordon's filter, and a broker that waves every call through
 *     floor namespaces PROGRAM...   cordon's namespaces, left empty, and its filter without traps
 *
 * Neither confines anything. */
#include "base/kernel.h"
#include "base/text.h"
#include "sandbox/filter.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int listener;

static int confine(unsigned traits)
{
    struct bpf_program program;
    struct err err;
    filter_build(traits, &program);
    int result =
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -1 : filter_load(&program, traits, &err);
    if (result < 0)
        _exit(1);
    return result;
}

static void *wave_through(void *unused)
{
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    for (;;) {
        struct seccomp_notif request = { 0 };
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) == 0)
            ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
                  &(struct seccomp_notif_resp){ request.id,
                                                .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    bool traps = text_is(argv[1], "traps");
    unsigned long namespaces =
        CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
    pthread_t thread;
    /* The thread inherits the filter, but makes none of the calls that it traps. */
    if (traps && ((listener = confine(TRAIT_BROKER)) < 0 ||
                  pthread_create(&thread, NULL, wave_through, NULL) != 0))
        return 1;
    pid_t child = (pid_t)syscall(SYS_clone, (traps ? 0 : namespaces) | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        if (!traps)
            confine(0);
        execvp(argv[2], argv + 2);
        _exit(1);
    }
    int status = 1;
    return child < 0 || waitpid(child, &status, 0) < 0 || status != 0;
}
