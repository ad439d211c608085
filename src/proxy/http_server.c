#include "proxy/http_server.h"

#include "base/text.h"
#include "proxy/admit.h"
#include "proxy/exchange.h"
#include "proxy/hosts_file.h"
#include "proxy/inject.h"
#include "proxy/names.h"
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

static void request_free(struct request *request)
{
    spooled_free(&request->spooled);
    arena_free(&request->arena);
}

static const char *status_reason(unsigned status)
{
    switch (status) {
        /* clang-format off */
    case 400: return "Bad Request";
    case 403: return "Forbidden";
    case 413: return "Content Too Large";
    case 431: return "Request Header Fields Too Large";
    case 502: return "Bad Gateway";
    case 504: return "Gateway Timeout";
    default:  return "Proxy Error";
        /* clang-format on */
    }
}

static void send_rejection(struct request *request)
{
    static const char *const labels[] = {
        [BLAME_NETWORK] = "request-failed",
        [BLAME_HOST_LISTS] = "blocked-by-allowlist",
        [BLAME_GUARD] = "blocked-by-sandbox-runtime",
        [BLAME_UPSTREAM] = "upstream-proxy",
    };
    const struct failure *failure = &request->failure;
    unsigned status = request->status;
    if (!status)
        status = failure->blame == BLAME_HOST_LISTS || failure->blame == BLAME_GUARD ? 403
                 : failure->err.code == ETIMEDOUT                                    ? 504
                                                                                     : 502;
    AUTO_BUF struct buf text = { 0 }, answer = { 0 };
    text_escape(&text, failure->err.text);
    buf_printf(&answer,
               "HTTP/1.1 %u %s\r\nX-Proxy-Error: %s\r\nContent-Type: text/plain\r\n"
               "Content-Length: %zu\r\nConnection: close\r\n\r\ncordon: %s\n",
               status, status_reason(status), labels[failure->blame],
               text.len + strlen("cordon: \n"), buf_str(&text));
    stream_write(&request->conn->client, answer.data, answer.len);
}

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
                            "terminated TLS carries only HTTP/1, and this is something else",
                            TLS_EXCLUDE_FIX, &request->failure);
    const char *fault =
        used < 0 ? request->head.fault : http_request_body(&request->head, &request->body);
    if (fault)
        return request_reject(request, used == -EMSGSIZE ? 431 : 400, "%s", fault);
    stream_use(client, (size_t)used);
    return 0;
}

static int parse_authority(struct request *request, const char *text, uint16_t port,
                           struct target *out)
{
    out->port = port;
    if (!host_port_parse(text, strlen(text), &out->host, &out->port) || !out->port)
        return request_reject(request, 400, "\"%.300s\" is not HOST or HOST:PORT", text);
    struct address address = out->host.address;
    names_find(request->conn->proxy->names, &address, &out->host);
    return 0;
}

/* The server picks a site by the name inside the request, so that must be allowed too. Where a
 * secret could be sent, or the name is hidden in TLS, it must be the very name connected to. */
static int check_claim(struct request *request, const char *authority)
{
    struct conn *conn = request->conn;
    struct target claimed;
    if (parse_authority(request, authority, conn->target.port, &claimed) < 0)
        return -EBADMSG;
    claimed.port = conn->target.port;
    if (text_is(claimed.host.text, conn->target.host.text))
        return 0;
    if (conn->client.tls || inject_applies(request))
        return tell_guarded(
            conn->proxy, &conn->target,
            arena_printf(&request->arena, "a request for another host, %s", claimed.host.text), "",
            &request->failure);
    return admit(conn->proxy, &claimed, &request->failure);
}

static int check_host(struct request *request)
{
    struct http_head *head = &request->head;
    size_t count = http_count(head, "Host");
    if (count > 1 || (count == 0 && head->minor))
        return request_reject(request, 400, "a request needs exactly one Host header");
    return count ? check_claim(request, http_get(head, "Host")) : 0;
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
    if (parse_authority(request, url.authority, request->secure ? 443 : 80, &target) < 0)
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
    return check_claim(request, url.authority);
}

static int open_server(struct request *request)
{
    struct conn *conn = request->conn;
    request->fresh = conn->server.fd < 0 || (request->secure && !conn->server.tls);
    if (conn->server.fd < 0)
        return route_requests(conn, request->secure, &request->failure);
    return request->fresh ? route_secure(conn, &request->failure) : 0;
}

static void drop_hop_fields(struct http_head *head)
{
    http_remove(head, "Proxy-Authorization");
    http_remove(head, "Proxy-Connection");
    /* After this upgrade, further requests would pass unseen. */
    if (http_lists(head, "Upgrade", "h2c")) {
        http_remove(head, "Upgrade");
        http_remove(head, "HTTP2-Settings");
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
    drop_hop_fields(&request->head);
    if ((tunnelled ? aim_in_tunnel : aim_by_url)(request) < 0 || check_host(request) < 0 ||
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
    if (parse_authority(request, request->head.target, 0, &conn->target) < 0 ||
        route_tunnel(conn, &request->failure) < 0)
        return -EBADMSG;
    return stream_write(&conn->client, established, strlen(established)) < 0 ? NEXT_CLOSE
                                                                             : NEXT_TUNNEL;
}

static enum next serve_request(struct conn *conn, bool tunnelled)
{
    __attribute__((cleanup(request_free))) struct request request = { .conn = conn };
    int result = read_request(&request);
    if (result == -ENODATA)
        return NEXT_CLOSE;
    if (result == 0)
        result = !tunnelled && text_is(request.head.method, "CONNECT")
                     ? open_tunnel(&request)
                     : forward(&request, tunnelled);
    if (result >= 0)
        return (enum next)result;
    send_rejection(&request);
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
