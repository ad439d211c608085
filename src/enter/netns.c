#include "enter/netns.h"

#include "base/fd.h"
#include "base/thread.h"
#include "enter/extras/loopback.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

static int make(int root, struct err *err)
{
    if (unshare(CLONE_NEWNET) < 0)
        return err_sys(err, "create a network namespace");
    if (loopback_configure(root, err) < 0)
        return err_result(err);
    AUTO_FD int any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int made = ioctl(any, SIOCGSKNS);
    return made < 0 ? err_sys(err, "open the network namespace") : made;
}

static void *make_and_tell(void *argument)
{
    struct netns_maker *maker = argument;
    maker->made = make(maker->root, &maker->err);
    sem_post(&maker->is_done);
    return NULL;
}

int netns_begin(struct netns_maker *maker, int root, struct err *err)
{
    *maker = (struct netns_maker){ .root = root };
    sem_init(&maker->is_done, 0, 0);
    errno = -thread_start(make_and_tell, maker, &maker->thread);
    if (errno)
        return err_sys(err, "start a thread");
    thread_send_away(maker->thread);
    return 0;
}

int netns_enter(struct netns_maker *maker, struct err *err)
{
    TEMP_FAILURE_RETRY(sem_wait(&maker->is_done));
    AUTO_FD int made = maker->made;
    if (made < 0)
        return err_set(err, maker->err.code, "%s", maker->err.text);
    if (setns(made, CLONE_NEWNET) < 0)
        return err_sys(err, "enter the network namespace");
    return 0;
}

void netns_end(struct netns_maker *maker)
{
    pthread_join(maker->thread, NULL);
}
