#include "enter/extras/loopback.h"

#include "base/fd.h"
#include "base/netlink.h"
#include "ipc/proxy_config.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

static int ask_kernel(int netlink, void *request, size_t size, uint16_t type, uint16_t flags)
{
    *(struct nlmsghdr *)request = (struct nlmsghdr){ .nlmsg_len = (uint32_t)size,
                                                     .nlmsg_type = type,
                                                     .nlmsg_flags = NLM_F_REQUEST | flags };
    return netlink_command(netlink, request, size);
}

static int route_all_here(int netlink, uint8_t family)
{
    struct {
        struct nlmsghdr head;
        struct rtmsg route;
        struct rtattr attribute;
        uint32_t device;
    } request = {
        .route = { .rtm_family = family,
                   .rtm_table = RT_TABLE_LOCAL,
                   .rtm_protocol = RTPROT_BOOT,
                   .rtm_scope = RT_SCOPE_HOST,
                   .rtm_type = RTN_LOCAL },
        .attribute = { .rta_len = RTA_LENGTH(sizeof(uint32_t)), .rta_type = RTA_OIF },
        .device = LOOPBACK_INDEX,
    };
    return ask_kernel(netlink, &request, sizeof request, RTM_NEWROUTE, NLM_F_CREATE);
}

/* With only 127.0.0.1, getaddrinfo's AI_ADDRCONFIG concludes that there is no IPv4. */
static int add_second_address(int netlink)
{
    struct {
        struct nlmsghdr head;
        struct ifaddrmsg link;
        struct rtattr attribute;
        struct in_addr address;
    } request = {
        .link = { .ifa_family = AF_INET,
                  .ifa_prefixlen = 32,
                  .ifa_scope = RT_SCOPE_HOST,
                  .ifa_index = LOOPBACK_INDEX },
        .attribute = { .rta_len = RTA_LENGTH(sizeof(struct in_addr)), .rta_type = IFA_LOCAL },
    };
    inet_pton(AF_INET, PROXY_ADDRESS, &request.address);
    return ask_kernel(netlink, &request, sizeof request, RTM_NEWADDR, NLM_F_CREATE);
}

int loopback_configure(struct err *err)
{
    struct {
        struct nlmsghdr head;
        struct ifinfomsg link;
    } up = { .link = { .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP } };
    AUTO_FD int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (netlink < 0 || ask_kernel(netlink, &up, sizeof up, RTM_NEWLINK, 0) < 0 ||
        add_second_address(netlink) < 0)
        return err_sys(err, "bring up the loopback");
    /* So that the DNS stub gets the queries for whichever server resolv.conf names. */
    if (route_all_here(netlink, AF_INET) < 0)
        return err_sys(err, "add a local route");
    route_all_here(netlink, AF_INET6); /* the kernel may have no IPv6 */

    /* The command's own servers may use any port, unless a container has made this read-only. */
    AUTO_FD int first_port =
        open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC);
    if (first_port >= 0)
        fd_write_all(first_port, "0", 1);
    return 0;
}
