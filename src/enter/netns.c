#include "enter/netns.h"

#include "base/child.h"
#include "base/fd.h"
#include "enter/extras/loopback.h"
#include "ipc/message.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct maker {
    int users, init;
    bool has_sent;
    struct err err;
};

static int make_and_send(void *argument)
{
    struct maker *maker = argument;
    if (setns(maker->users, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNET) < 0)
        return err_sys(&maker->err, "create a network namespace");
    if (loopback_configure(&maker->err) < 0)
        return err_result(&maker->err);
    AUTO_FD int any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    AUTO_FD int made = ioctl(any, SIOCGSKNS);
    if (made < 0)
        return err_sys(&maker->err, "open the network namespace");
    errno =
        -message_send(maker->init, &(struct message){ MSG_NETNS, .fds = { made }, .fd_count = 1 });
    maker->has_sent = errno == 0;
    return errno ? err_sys(&maker->err, "hand over the network namespace") : 0;
}

/* Nobody returns from a user namespace, so a child goes. */
void netns_send(int users, int init)
{
    struct maker maker = { users, init, .err = { EINTR, "the network's maker was killed" } };
    pid_t child = child_run_shared(make_and_send, &maker);
    if (child < 0)
        err_format_errno(&maker.err, "start a process");
    else
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    struct message failed = { MSG_FAILED, .failure.error = (uint64_t)maker.err.code,
                              .text = maker.err.text };
    if (!maker.has_sent && message_send(init, &failed) < 0)
        shutdown(init, SHUT_WR); /* it must not be left waiting */
}

int netns_enter(int supervisor, struct err *err)
{
    struct message message;
    static struct message_space space; /* on the stack, each of its pages would be touched */
    if (message_receive(supervisor, &message, &space) <= 0)
        return err_set(err, EPIPE, "the supervisor has gone");
    if (message.type == MSG_FAILED)
        return err_set(err, (int)message.failure.error, "%s", message.text);
    AUTO_FD int made = message.fds[0];
    if (setns(made, CLONE_NEWNET) < 0)
        return err_sys(err, "enter the network namespace");
    return 0;
}
