#include "enter/netns.h"

#include "base/fd.h"
#include "base/thread.h"
#include "enter/extras/loopback.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static void *make(void *argument)
{
    struct netns_maker *maker = argument;
    if (unshare(CLONE_NEWNET) < 0) {
        err_format_errno(&maker->err, "create a network namespace");
        return NULL;
    }
    if (loopback_configure(maker->root, &maker->err) < 0)
        return NULL;
    AUTO_FD int any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    maker->made = ioctl(any, SIOCGSKNS);
    if (maker->made < 0)
        err_format_errno(&maker->err, "open the network namespace");
    else
        maker->furnish(maker->context);
    return NULL;
}

int netns_begin(struct netns_maker *maker, struct err *err)
{
    maker->made = -1;
    errno = -thread_start(make, maker, &maker->thread);
    if (errno)
        return err_sys(err, "start a thread");
    return 0;
}

int netns_enter(struct netns_maker *maker, struct err *err)
{
    pthread_join(maker->thread, NULL);
    AUTO_FD int made = maker->made;
    if (made < 0)
        return err_set(err, maker->err.code, "%s", maker->err.text);
    if (setns(made, CLONE_NEWNET) < 0)
        return err_sys(err, "enter the network namespace");
    return 0;
}
