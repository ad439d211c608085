#include "base/netlink.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>

/* The kernel answers only if a request failed, and has done so by the time `send` returns. */
int netlink_command(int netlink, const void *messages, size_t size)
{
    struct {
        struct nlmsghdr head;
        struct nlmsgerr error;
    } reply;
    if (send(netlink, messages, size, 0) < 0)
        return -1;
    if (recv(netlink, &reply, sizeof reply, MSG_DONTWAIT) < 0)
        return 0;
    errno = -reply.error.error;
    return -1;
}
