#include "enter/extras/doorway.h"

#include "base/fd.h"
#include "base/thread.h"
#include "enter/extras/loopback.h"
#include "enter/extras/redirect.h"
#include "ipc/lender.h"
#include "ipc/proxy_config.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>

enum {
    DNS_PORT = 53
};

static int turn(int socket, int level, int option, int value)
{
    return setsockopt(socket, level, option, &value, sizeof value);
}

static int start_listening(int socket)
{
    proxy_leg_tune(socket);
    return listen(socket, SOMAXCONN);
}

static int bind_v4(int type, const char *address, uint16_t port, bool shared)
{
    struct sockaddr_in where = { AF_INET, .sin_port = htons(port) };
    inet_pton(AF_INET, address, &where.sin_addr);
    AUTO_FD int fd = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 ||
        (shared && turn(fd, SOL_SOCKET, type == SOCK_DGRAM ? SO_REUSEADDR : SO_REUSEPORT, 1) < 0) ||
        (type == SOCK_DGRAM && turn(fd, IPPROTO_IP, IP_PKTINFO, 1) < 0) ||
        bind(fd, (struct sockaddr *)&where, sizeof where) < 0 ||
        (type == SOCK_STREAM && start_listening(fd) < 0))
        return -1;
    return fd_move(&fd);
}

/* In a session, the stub that was bound last gets the queries. The addresses that a query was sent
 * to are recorded on arrival, so the options must be on before the proxy has started. */
static int bind_stub(bool shared)
{
    struct sockaddr_in6 where = { AF_INET6, .sin6_port = htons(DNS_PORT) };
    AUTO_FD int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return bind_v4(SOCK_DGRAM, "0.0.0.0", DNS_PORT, shared);
    if (turn(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0) < 0 || turn(fd, IPPROTO_IP, IP_FREEBIND, 1) < 0 ||
        turn(fd, IPPROTO_IP, IP_PKTINFO, 1) < 0 ||
        turn(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1) < 0 ||
        (shared && turn(fd, SOL_SOCKET, SO_REUSEADDR, 1) < 0) ||
        bind(fd, (struct sockaddr *)&where, sizeof where) < 0)
        return -1;
    return fd_move(&fd);
}

static uint16_t port_of(int socket)
{
    struct sockaddr_in6 where = { 0 };
    getsockname(socket, (struct sockaddr *)&where, &(socklen_t){ sizeof where });
    return ntohs(where.sin6_port);
}

/* Tied to the device, it is not found by the search for the command's own servers. */
static int bind_redirected(void)
{
    AUTO_FD int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    turn(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (turn(fd, SOL_SOCKET, SO_BINDTOIFINDEX, LOOPBACK_INDEX) < 0 || start_listening(fd) < 0)
        return -1;
    return fd_move(&fd);
}

static bool open_listeners(const struct plan *plan, int *doors)
{
    if (plan_has(plan, TRAIT_BROKER) && plan_has(plan, TRAIT_HOST_VIEW | TRAIT_SESSION))
        return (doors[DOOR_RELAY] = bind_v4(SOCK_STREAM, PROXY_ADDRESS, 0, false)) >= 0;
    if (plan_has(plan, TRAIT_BROKER)) {
        doors[DOOR_RELAY] = bind_v4(SOCK_STREAM, PROXY_ADDRESS, PROXY_RELAY_PORT, false);
        doors[DOOR_HTTP] = bind_v4(SOCK_STREAM, PROXY_SHORTCUT_ADDRESS, PROXY_RELAY_PORT, false);
        return doors[DOOR_RELAY] >= 0 && doors[DOOR_HTTP] >= 0;
    }
    if (plan_has(plan, TRAIT_REDIRECT))
        return (doors[DOOR_RELAY] = bind_redirected()) >= 0;
    bool shared = plan_has(plan, TRAIT_SESSION); /* then any of its proxies may answer */
    doors[DOOR_HTTP] = bind_v4(SOCK_STREAM, PROXY_ADDRESS, PROXY_HTTP_PORT, shared);
    doors[DOOR_SOCKS] = bind_v4(SOCK_STREAM, PROXY_ADDRESS, PROXY_SOCKS_PORT, shared);
    return doors[DOOR_HTTP] >= 0 && doors[DOOR_SOCKS] >= 0;
}

static bool open_all(struct doorway *doorway, int *doors)
{
    const struct plan *plan = doorway->plan;
    bool on_host = plan_has(plan, TRAIT_HOST_VIEW);
    if (on_host)
        doors[DOOR_DNS] = bind_v4(SOCK_DGRAM, "127.0.0.1", 0, false);
    else
        doors[DOOR_DNS] = bind_stub(plan_has(plan, TRAIT_SESSION));
    if (doors[DOOR_DNS] < 0 || !open_listeners(plan, doors))
        return false;
    int ends[2] = { -1, -1 };
    if (plan_has(plan, TRAIT_PUBLISH) && !on_host && message_pair(ends, &(struct err){ 0 }) < 0)
        return false;
    doors[DOOR_INSIDE] = ends[0];
    doorway->lender = ends[1];
    doorway->dns_port = port_of(doors[DOOR_DNS]);
    doorway->relay_port = port_of(doors[DOOR_RELAY]);
    return true;
}

int doorway_send(struct doorway *doorway, int supervisor, struct err *err)
{
    __attribute__((cleanup(doors_close))) struct doors doors = doors_none();
    if (!open_all(doorway, doors.fds))
        return err_sys(err, "open the proxy's sockets");
    int result = doors_send(supervisor, MSG_NETWORK, &doors);
    return result < 0 ? err_set(err, -result, "the supervisor has gone") : 0;
}

/* The descriptor stays open, which keeps the rules in force. */
int doorway_redirect(const struct doorway *doorway, struct err *err)
{
    return redirect_install(doorway->plan, doorway->relay_port, err);
}

int doorway_lend_sockets(struct doorway *doorway, struct err *err)
{
    if (doorway->lender < 0)
        return 0;
    errno = -thread_start_detached(lender_serve, &doorway->lender);
    return errno ? err_sys(err, "start a thread") : 0;
}
