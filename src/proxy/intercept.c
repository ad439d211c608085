#include "proxy/intercept.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "ipc/lender.h"
#include "ipc/listeners.h"
#include "ipc/message.h"
#include "proxy/dns/stub.h"
#include "proxy/hold.h"
#include "proxy/http/http_server.h"
#include "proxy/pairing.h"
#include "proxy/publish.h"
#include "proxy/route.h"
#include "proxy/socks_server.h"
#include "proxy/task.h"
#include "proxy/tunnel.h"

#include <errno.h>
#include <event2/event.h>

enum {
    DNS_PORT = 53,
    /* A non-blocking connect waits this long for a near server, which is quicker than a hold and
     * gives every error as it is. None waits while another is held. */
    PATIENCE_MS = 2,
    ORIGINAL_DESTINATION = 80, /* netfilter's socket option, the same for both families */
};

struct intercept {
    int broker, diag, lender;
    size_t held;
    struct pairing *pairing;
    struct event *event;
};

struct call {
    struct proxy *proxy;
    uint64_t id;
    struct target target;
    bool blocks;
    int socket;
    uint64_t inode; /* of the socket */
};

static void reply(const struct call *call, int result)
{
    message_send(
        call->proxy->intercept->broker,
        &(struct message){ MSG_CALL_DONE, .call = { .id = call->id, .error = (uint64_t)-result } });
}

/* Our copy of the command's socket goes first, or the command could not close it. */
static int complete(struct call *call, struct conn *conn)
{
    struct pairing *pairing = call->proxy->intercept->pairing;
    union socket_address source = { 0 };
    int result = pairing_connect(pairing, call->socket, &source);
    fd_drop(&call->socket);
    reply(call, result);
    int fd = result < 0 ? result : pairing_accept(pairing, &source);
    if (fd >= 0)
        conn->client = stream_of(fd);
    return fd;
}

static bool host_listens(const struct call *call)
{
    return !publish_holds(call->proxy, call->target.port) &&
           listeners_find(call->proxy->intercept->diag, &call->target.host.address,
                          call->target.port);
}

static bool is_allowed(const struct call *call)
{
    return policy_decide_host(&call->proxy->config.policy, &call->target.host, call->target.port)
               .verdict == VERDICT_ALLOW;
}

typedef void service(struct conn *conn);

static service *find_service(const struct call *call)
{
    const struct target *target = &call->target;
    if (target->port == DNS_PORT)
        return stub_serve;
    service *serve = target->port == PROXY_HTTP_PORT    ? http_serve_proxy
                     : target->port == PROXY_SOCKS_PORT ? socks_serve
                                                        : NULL;
    if (!serve || text_is(target->host.text, PROXY_ADDRESS))
        return serve;
    /* Some tools assume localhost, but a server of the host's that was allowed comes first. */
    return host_is_loopback(&target->host) && !(is_allowed(call) && host_listens(call)) ? serve
                                                                                        : NULL;
}

struct opening {
    struct conn *conn;
    bool is_over;
    int result;
};

static void open_route(void *argument)
{
    struct opening *opening = argument;
    struct failure failure;
    opening->result = route_tunnel(opening->conn, &failure);
    opening->is_over = true;
}

/* The command's connect returns at once, and its socket learns the outcome later. Returns a
 * negative errno if the call is still to be answered. */
static int connect_later(struct call *call, struct task *opener, const struct opening *opening)
{
    struct intercept *intercept = call->proxy->intercept;
    AUTO_HOLD struct hold hold = {
        .sink = lender_borrow(intercept->lender, AF_INET),
        .end = lender_borrow(intercept->lender, AF_INET),
        .diag = call->proxy->config.is_on_host ? intercept->diag : -1,
    };
    int result = hold_begin(&hold, call->socket);
    if (result < 0)
        return result;
    fd_drop(&call->socket);
    reply(call, -EINPROGRESS);
    intercept->held++;
    task_limit(0);
    task_join(opener);
    intercept->held--;
    if (opening->result < 0) {
        hold_fail(&hold, -opening->result);
        return 0;
    }
    int fd = hold_succeed(&hold);
    if (fd >= 0)
        opening->conn->client = stream_of(fd);
    return 0;
}

static int connect_now(struct call *call, const struct opening *opening, bool loopback)
{
    if (opening->result < 0)
        return loopback ? -ECONNREFUSED : opening->result;
    complete(call, opening->conn);
    return 0;
}

static int connect_out(struct call *call, struct conn *conn)
{
    bool loopback = host_is_loopback(&call->target.host);
    /* Waiting for one's own server to start is no denial. */
    if (loopback && (publish_holds(call->proxy, call->target.port) ||
                     (!is_allowed(call) && !host_listens(call))))
        return -ECONNREFUSED;
    conn->target = call->target;
    route_recover_name(call->proxy, &conn->target);

    struct opening opening = { .conn = conn };
    AUTO_TASK struct task *opener = task_start(open_route, &opening);
    task_limit(call->blocks ? 0 : PATIENCE_MS);
    if (call->blocks || call->proxy->intercept->held == 0)
        task_join(opener);
    int result = opening.is_over ? connect_now(call, &opening, loopback)
                                 : connect_later(call, opener, &opening);
    task_stop(&opener);
    if (conn->client.fd >= 0)
        tunnel_serve(conn);
    return result;
}

static void serve_call(void *argument)
{
    struct call call = *(struct call *)argument;
    task_client()->inode = call.inode;
    AUTO_CONN struct conn *conn = conn_open(call.proxy);
    service *serve = find_service(&call);
    int result = !conn ? -ENOBUFS : serve ? 0 : connect_out(&call, conn);
    if (result < 0) {
        fd_drop(&call.socket);
        reply(&call, result);
    } else if (serve && complete(&call, conn) >= 0) {
        serve(conn);
    }
}

static void on_message(int broker, short what, void *argument)
{
    (void)what;
    struct proxy *proxy = argument;
    struct message message;
    struct message_space space;
    if (message_receive(broker, &message, &space) <= 0) {
        event_del(proxy->intercept->event);
        return;
    }
    if (message.type == MSG_CONNECT) {
        struct call call = { proxy, message.connect.id,
                             .target.port = (uint16_t)message.connect.port,
                             .blocks = message.connect.blocks, .inode = message.connect.inode };
        struct address address;
        if (message.fd_count == 1 && call.target.port && address_parse(message.text, &address)) {
            call.target.host = host_from_address(&address);
            call.socket = fd_move(&message.fds[0]);
            task_detach(serve_call, &call);
        } else {
            reply(&call, -ECONNREFUSED);
        }
    } else if (message.type == MSG_LENDER && proxy->intercept->lender < 0) {
        proxy->intercept->lender = fd_move(&message.fds[0]);
    } else if (message.type == MSG_LISTENING) {
        publish_port(proxy, (uint16_t)message.call.port);
        reply(&(struct call){ proxy, .id = message.call.id }, 0);
    }
    message_close_fds(&message);
}

static bool find_destination(int fd, struct target *out)
{
    union socket_address place = { 0 };
    getsockname(fd, &place.any, &(socklen_t){ sizeof place });
    struct address address = address_from_socket(&place.any, NULL);
    int level = address_is_v4(&address) ? IPPROTO_IP : IPPROTO_IPV6;
    if (getsockopt(fd, level, ORIGINAL_DESTINATION, &place, &(socklen_t){ sizeof place }) < 0)
        return false;
    address = address_from_socket(&place.any, &out->port);
    out->host = host_from_address(&address);
    return true;
}

/* The kernel has accepted the connection already, so a failure can only reset it. */
static void serve_redirected(struct conn *conn)
{
    struct call call = { .proxy = conn->proxy };
    struct failure failure;
    if (!find_destination(conn->client.fd, &call.target))
        return;
    service *serve = find_service(&call);
    if (!serve) {
        conn->target = call.target;
        route_recover_name(conn->proxy, &conn->target);
        conn->client.broken = route_tunnel(conn, &failure) < 0;
    }
    if (!conn->client.broken)
        (serve ? serve : tunnel_serve)(conn);
}

void intercept_init(struct proxy *proxy, int broker_channel, int relay_listener)
{
    struct intercept *intercept = proxy->intercept = arena_new(&proxy->arena, struct intercept);
    *intercept =
        (struct intercept){ .broker = broker_channel, .diag = listeners_open(), .lender = -1 };
    if (broker_channel < 0) {
        conn_listen(proxy, relay_listener, serve_redirected);
        return;
    }
    intercept->pairing = pairing_new(&proxy->arena, relay_listener);
    intercept->event = task_watch(broker_channel, 0, on_message, proxy);
}
