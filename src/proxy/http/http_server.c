#include "proxy/http/http_server.h"

#include "base/text.h"
#include "proxy/admit.h"
#include "proxy/dns/hosts_file.h"
#include "proxy/http/exchange.h"
#include "proxy/http/h2.h"
#include "proxy/http/inject.h"
#include "proxy/http/judge.h"
#include "proxy/route.h"
#include "proxy/task.h"
#include "proxy/tell.h"
#include "proxy/tls.h"
#include "proxy/tunnel.h"
#include "proxy/upstream.h"

#include <errno.h>
#include <strings.h>

enum {
    LINGER_MS = 2000
};

enum next {
    NEXT_REQUEST,
    NEXT_CLOSE,
    NEXT_TUNNEL,
    NEXT_RELAY,
};

/* Returns -ENODATA if the client has gone, and there is nobody to answer. */
static int read_request(struct request *request)
{
    struct conn *conn = request->conn;
    struct stream *client = &conn->client;
    ssize_t used;
    task_limit(HEAD_MS);
    while ((used = http_parse_request(&request->arena, stream_bytes(client), stream_held(client),
                                      &request->head)) == 0)
        if (stream_fill(client) < 0)
            return -ENODATA;
    task_limit(0);
    if (used < 0 && client->tls && http_sniff(stream_bytes(client), stream_held(client)) < 0)
        return tell_guarded(conn->proxy, &conn->target,
                            "terminated TLS carries only HTTP, and this is something else",
                            TLS_EXCLUDE_FIX, &request->failure);
    const char *fault =
        used < 0 ? request->head.fault : http_request_body(&request->head, &request->body);
    if (fault)
        return request_reject(request, used == -EMSGSIZE ? 431 : 400, "%s", fault);
    stream_use(client, (size_t)used);
    request->head.target = http_without_fragment(&request->arena, request->head.target);
    return 0;
}

static int aim_by_url(struct request *request)
{
    struct conn *conn = request->conn;
    struct http_url url;
    if (!http_parse_url(&request->arena, request->head.target, &url) ||
        (strcasecmp(url.scheme, "http") != 0 && strcasecmp(url.scheme, "https") != 0))
        return request_reject(request, 400,
                              "a request to a proxy needs an http:// or https:// URL");
    request->secure = strcasecmp(url.scheme, "https") == 0;
    struct target target;
    if (request_parse_authority(request, url.authority, request->secure ? 443 : 80, &target) < 0)
        return -EBADMSG;
    if (target.port != conn->target.port || !text_is(target.host.text, conn->target.host.text) ||
        request->secure != (conn->server.tls != NULL))
        stream_close(&conn->server);
    conn->target = target;
    request->head.target = url.path;
    if (!http_get(&request->head, "Host"))
        http_set(&request->arena, &request->head, "Host", url.authority);
    return admit(conn->proxy, &target, &request->failure);
}

/* A plain socket to an address in /etc/hosts shows which of its names was meant only now. */
static int adopt_alias(struct request *request)
{
    struct conn *conn = request->conn;
    const char *host = http_get(&request->head, "Host");
    struct target alias;
    if (!host || !host_port_parse(host, strlen(host), &alias.host, &alias.port) ||
        !hosts_file_joins(conn->proxy->hosts_file, &conn->target.host, &alias.host) ||
        text_is(alias.host.text, conn->target.host.text))
        return 0;
    /* The two may share only some of their addresses. */
    stream_close(&conn->server);
    conn->target.host = alias.host;
    return admit(conn->proxy, &conn->target, &request->failure);
}

static int aim_in_tunnel(struct request *request)
{
    struct http_head *head = &request->head;
    struct http_url url;
    request->secure = request->conn->client.tls != NULL;
    if (!request->secure && adopt_alias(request) < 0)
        return -EACCES;
    if (head->target[0] == '/' || text_is(head->target, "*"))
        return 0;
    if (!http_parse_url(&request->arena, head->target, &url))
        return request_reject(request, 400, "the request's target is neither a path nor a URL");
    head->target = url.path;
    return judge_claim(request, url.authority);
}

static int open_server(struct request *request)
{
    struct conn *conn = request->conn;
    if (conn->server.fd < 0)
        return route_requests(conn, request->secure, &request->failure);
    if (request->secure && !conn->server.tls)
        return route_secure(conn, TLS_OFFER_HTTP1, &request->failure);
    return 0;
}

static void drop_hop_fields(struct arena *arena, struct http_head *head)
{
    http_remove(head, "Proxy-Authorization");
    http_remove(head, "Proxy-Connection");
    /* After this upgrade, further requests would pass unseen. */
    if (http_lists(head, "Upgrade", "h2c")) {
        http_remove(head, "Upgrade");
        http_remove(head, "HTTP2-Settings");
        http_unlist(arena, head, "Connection", "Upgrade");
        http_unlist(arena, head, "Connection", "HTTP2-Settings");
    }
}

static int address_carrier(struct request *request)
{
    struct conn *conn = request->conn;
    struct http_head *head = &request->head;
    if (strcasecmp(head->method, "TRACE") == 0)
        return tell_guarded(conn->proxy, &conn->target,
                            "TRACE would send the upstream proxy's login back", "",
                            &request->failure);
    struct target shown = { conn->target.host, conn->target.port == 80 ? 0 : conn->target.port };
    head->target = arena_printf(&request->arena, "http://%s%s", tell_target(&shown).text,
                                head->target[0] == '/' ? head->target : "");
    if (conn->carrier->login)
        http_set(&request->arena, head, "Proxy-Authorization", conn->carrier->login);
    return 0;
}

/* These two return an enum next, or a negative errno with the rejection in the request. */
static int forward(struct request *request, bool tunnelled)
{
    drop_hop_fields(&request->arena, &request->head);
    if ((tunnelled ? aim_in_tunnel : aim_by_url)(request) < 0 || judge_request(request) < 0 ||
        inject_request(request) < 0 || open_server(request) < 0 ||
        (request->conn->carrier && address_carrier(request) < 0))
        return -EBADMSG;
    switch (exchange_run(request)) {
    case EXCHANGE_KEEP_ALIVE:
        return NEXT_REQUEST;
    case EXCHANGE_UPGRADED:
        return NEXT_RELAY;
    case EXCHANGE_REJECTED:
        return -EBADMSG;
    default:
        return NEXT_CLOSE;
    }
}

static int open_tunnel(struct request *request)
{
    static const char established[] = "HTTP/1.1 200 Connection Established\r\n\r\n";
    struct conn *conn = request->conn;
    stream_close(&conn->server);
    if (request_parse_authority(request, request->head.target, 0, &conn->target) < 0 ||
        route_tunnel(conn, &request->failure) < 0)
        return -EBADMSG;
    return stream_write(&conn->client, established, strlen(established)) < 0 ? NEXT_CLOSE
                                                                             : NEXT_TUNNEL;
}

/* A server that was not reached has given no status, and many clients take any for a success. A
 * reset is the nearest thing to a failed connect. Those that leave TLS to a proxy expect its
 * status, and wget would retry for minutes. */
static void fail_unreached(struct request *request, bool tunnelled)
{
    const struct err *err = &request->failure.err;
    const char *agent = http_get(&request->head, "User-Agent");
    if (err->code != EPROTO) /* a failed handshake has been told, with its fix */
        tell_notice(request->conn->proxy, "%s", err->text);
    if (text_is(request->head.method, "CONNECT") || (request->secure && !tunnelled) ||
        (agent && text_after(agent, "Wget")))
        request_send_rejection(request);
    else
        request->conn->client.broken = true;
}

static enum next serve_request(struct conn *conn, bool tunnelled)
{
    AUTO_REQUEST struct request request = { .conn = conn,
                                            .client.stream = &conn->client,
                                            .server.stream = &conn->server };
    int result = read_request(&request);
    if (result == -ENODATA)
        return NEXT_CLOSE;
    if (result == 0)
        result = !tunnelled && text_is(request.head.method, "CONNECT")
                     ? open_tunnel(&request)
                     : forward(&request, tunnelled);
    if (result >= 0)
        return (enum next)result;
    if (request.failure.blame == BLAME_NETWORK && !request.status)
        fail_unreached(&request, tunnelled);
    else
        request_send_rejection(&request);
    return NEXT_CLOSE;
}

/* Closing with bytes unread would reset the client before it has read the answer. */
static void linger(struct conn *conn)
{
    stream_close(&conn->server);
    if (conn->client.broken || conn->client.ended)
        return;
    task_limit(LINGER_MS);
    stream_finish(&conn->client);
    do
        stream_use(&conn->client, stream_held(&conn->client));
    while (stream_fill(&conn->client) == 0);
}

static enum next serve_requests(struct conn *conn, bool tunnelled)
{
    enum next next = NEXT_REQUEST;
    while (next == NEXT_REQUEST) {
        /* Between requests a server can only hang up, and then the client is told the same way. */
        if (stream_wait_either(&conn->client, &conn->server) < 0 ||
            stream_held(&conn->client) == 0 || stream_held(&conn->server) > 0)
            return NEXT_CLOSE;
        next = serve_request(conn, tunnelled);
    }
    if (next == NEXT_CLOSE)
        linger(conn);
    else if (next == NEXT_RELAY)
        stream_relay(&conn->client, &conn->server);
    return next;
}

void http_serve_proxy(struct conn *conn)
{
    uint16_t users_own = conn->proxy->config.policy.net.http_proxy_port;
    if (users_own)
        route_hand_over(conn, users_own);
    else if (serve_requests(conn, false) == NEXT_TUNNEL)
        tunnel_serve(conn);
}

void http_serve_tunnel(struct conn *conn)
{
    serve_requests(conn, true);
}

/* HTTP/2. */

struct service {
    struct conn *conn;
    struct h2 *server;
    struct lane *arrived; /* for the task that is being started */
    size_t running;
    struct task_bell finished;
};

static int forward_lane(struct request *request, struct h2 *server)
{
    struct http_head *head = &request->head;
    if (!head->target || (head->target[0] != '/' && !text_is(head->target, "*")))
        return request_reject(request, 400, "the request's target is not a path");
    head->target = http_without_fragment(&request->arena, head->target);
    if (judge_request(request) < 0 || inject_request(request) < 0)
        return -EBADMSG;
    request->server.lane = h2_begin(server);
    return exchange_run(request) == EXCHANGE_REJECTED ? -EBADMSG : 0;
}

static void serve_lane(void *argument)
{
    struct service *service = argument;
    struct lane *lane = service->arrived;
    AUTO_REQUEST struct request request = {
        .conn = service->conn,
        .client.lane = lane,
        .secure = service->conn->client.tls != NULL,
    };
    lane_own(lane);
    service->running++;
    if (lane_read_head(lane, &request.arena, &request.head, &request.body) == 0 &&
        forward_lane(&request, service->server) < 0)
        request_send_rejection(&request);
    lane_close(lane, request.server.lane);
    lane_close(request.server.lane, NULL);
    service->running--;
    task_ring(&service->finished);
}

void http_serve_h2(struct conn *conn)
{
    task_limit(0);
    /* In this order, because the server's end refers to the client's until it is closed. */
    AUTO_H2 struct h2 *client = h2_open(&conn->client, H2_CLIENT);
    AUTO_H2 struct h2 *server = h2_open(&conn->server, H2_SERVER);
    struct service service = { .conn = conn, .server = server };
    h2_tie(server, client);
    while ((service.arrived = h2_accept(client)))
        task_detach(serve_lane, &service);
    /* The end of the connection has cancelled them. */
    while (service.running > 0)
        task_wait_bell(&service.finished);
}
