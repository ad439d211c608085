#include "ipc/listeners.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <sys/socket.h>

int listeners_open(void)
{
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return fd < 0 ? -errno : fd;
}

/* A query for one socket is looked up as a packet would be, wildcards and dual stacks included. */
bool listeners_find(int diag, const struct address *address, uint16_t port)
{
    bool v4 = address_is_v4(address);
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } query = {
        { sizeof query, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 },
        { .sdiag_family = v4 ? AF_INET : AF_INET6,
          .sdiag_protocol = IPPROTO_TCP,
          .id = { .idiag_sport = htons(port),
                  .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
    };
    memcpy(query.body.id.idiag_src, address->bytes + (v4 ? 12 : 0), v4 ? 4 : 16);
    struct nlmsghdr reply;
    return send(diag, &query, sizeof query, 0) > 0 &&
           recv(diag, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
           reply.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}
