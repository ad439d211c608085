#include "broker/net/inet.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/thread.h"
#include "broker/net/inet_listeners.h"
#include "broker/net/inet_proxy.h"
#include "broker/net/kept_sockets.h"
#include "broker/net/own_sockets.h"
#include "broker/waiter.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>

/* On the host's network, steers a UDP socket that connects to port 53 to the DNS stub.
 *
 * A real UDP socket could send anywhere, so the command gets one end of a socket pair in its
 * place, and a thread carries the packets. */

struct carrier {
    struct broker *broker;
    int ends[2]; /* towards the command, and towards the stub */
};

static void release(struct carrier *carrier)
{
    fd_drop(&carrier->ends[0]);
    fd_drop(&carrier->ends[1]);
    carrier->broker->waiters--;
    free(carrier);
}

static void *carry(void *argument)
{
    struct carrier *carrier = argument;
    struct pollfd ends[] = { { carrier->ends[0], POLLIN, 0 }, { carrier->ends[1], POLLIN, 0 } };
    for (ssize_t len = 1; len > 0 && poll(ends, COUNT(ends), -1) > 0;) {
        char packet[4096];
        size_t from = ends[0].revents ? 0 : 1;
        len = recv(ends[from].fd, packet, sizeof packet, MSG_DONTWAIT);
        if (len > 0)
            send(ends[!from].fd, packet, (size_t)len, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    release(carrier);
    return NULL;
}

static int inet_dns_steer(const struct socket_call *request)
{
    const struct call *call = request->call;
    int pair[2], flags = socket_call_blocks(request) ? 0 : SOCK_NONBLOCK;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0, pair) < 0)
        return -errno;
    AUTO_FD int theirs = pair[0];
    struct carrier *carrier = mem_alloc(sizeof *carrier);
    *carrier = (struct carrier){ call->broker,
                                 { pair[1], socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0) } };
    struct sockaddr_in stub = { AF_INET, htons(call->broker->config.dns_port),
                                .sin_addr = { htonl(INADDR_LOOPBACK) } };
    if (call->broker->waiters++ >= WAITERS_MAX ||
        connect(carrier->ends[1], (struct sockaddr *)&stub, sizeof stub) < 0 ||
        thread_start_detached(carry, carrier) < 0) {
        release(carrier);
        return -EAGAIN;
    }
    kept_sockets_release(call, request->socket);
    return call_replace_fd(call, theirs, call->args.fd, O_CLOEXEC);
}

/* Where each call goes. */

enum {
    DNS_PORT = 53
};

/* Without a capability, a socket can be tied to a device only once. */
static int keep_on_loopback(int socket)
{
    char device[IFNAMSIZ] = "";
    if (setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") == 0)
        return 0;
    getsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, device, &(socklen_t){ sizeof device });
    return strcmp(device, "lo") == 0 ? 0 : -EPERM;
}

int inet_mute(int socket)
{
    /* This reports that the socket is not connected, and takes effect all the same. */
    if (shutdown(socket, SHUT_WR) < 0 && errno != ENOTCONN)
        return -errno;
    return keep_on_loopback(socket);
}

static int listen_on_host(const struct socket_call *request, int backlog)
{
    int result = keep_on_loopback(request->socket);
    if (result < 0)
        return result;
    struct stat st;
    if (listen(request->socket, backlog) < 0 || fstat(request->socket, &st) < 0)
        return -errno;
    own_sockets_add(request->call, request->socket, socket_key_of_listener(st.st_ino));
    return 0;
}

int inet_listen(struct socket_call *request, int backlog)
{
    if (call_has(request->call, TRAIT_HOST_VIEW))
        return listen_on_host(request, backlog);
    if (listen(request->socket, backlog) < 0)
        return -errno;
    return call_has(request->call, TRAIT_PUBLISH) ? inet_proxy_publish(request) : 0;
}

static int read_target(const struct socket_call *request, struct address *address, uint16_t *port)
{
    sa_family_t family = request->address.any.sa_family;
    size_t least = sizeof request->address.v4;
    if (request->domain == AF_INET6)
        least = offsetof(struct sockaddr_in6, sin6_scope_id);
    if (request->len < least)
        return -EINVAL;
    if (family != request->domain && (family != AF_INET || request->type != SOCK_DGRAM))
        return -EAFNOSUPPORT;
    if (family == AF_INET)
        *address = address_from_v4((const uint8_t *)&request->address.v4.sin_addr);
    else
        memcpy(address->bytes, &request->address.v6.sin6_addr, sizeof address->bytes);
    *port = ntohs(request->address.v4.sin_port);
    return 0;
}

/* Programs call connect a second time to learn how the first went. */
static int earlier_attempt(int socket)
{
    struct tcp_info info;
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof info }) < 0)
        return -errno;
    if (info.tcpi_state == TCP_CLOSE)
        return 0;
    return info.tcpi_state == TCP_SYN_SENT ? -EALREADY : -EISCONN;
}

int inet_connect(struct socket_call *request)
{
    const struct call *call = request->call;
    struct address address;
    uint16_t port;
    int result = read_target(request, &address, &port);
    if (result < 0)
        return result;
    if (request->type == SOCK_DGRAM && port == DNS_PORT && call_has(call, TRAIT_HOST_VIEW))
        return inet_dns_steer(request);
    if (request->type == SOCK_DGRAM)
        return socket_call_connect_inside(request, -1);

    result = earlier_attempt(request->socket);
    if (result < 0)
        return result;
    /* Not even a server of the command's that listens on every address comes before the proxy. */
    if (!inet_proxy_is_at(&address, port) && inet_listeners_has(call, &address, port))
        return socket_call_connect_inside(request, -1);
    return inet_proxy_connect(request, &address, port);
}
