#include "proxy/tunnel.h"

#include "base/text.h"
#include "proxy/admit.h"
#include "proxy/dns/hosts_file.h"
#include "proxy/http/http_server.h"
#include "proxy/http/inject.h"
#include "proxy/route.h"
#include "proxy/task.h"
#include "proxy/tell.h"
#include "proxy/tls.h"
#include "wire/hello.h"

#include <errno.h>

enum {
    /* Where the server is not dialled yet, a client that is silent this long is waiting for it. */
    SILENCE_MS = 1000
};

enum next {
    NEXT_CLOSE,
    NEXT_RELAY,
    NEXT_HTTP,
    NEXT_HTTP2,
};

/* One server may answer for many names, so the name asked of it must be allowed as well. */
static int check_name(struct conn *conn, const char *name, struct failure *failure)
{
    struct target named = { .port = conn->target.port };
    if (!host_parse(name, strlen(name), &named.host))
        return tell_guarded(conn->proxy, &conn->target, "a malformed TLS server name", "", failure);
    if (text_is(named.host.text, conn->target.host.text))
        return 0;
    if (admit(conn->proxy, &named, failure) < 0)
        return err_result(&failure->err);
    if (conn->target.host.is_address ||
        hosts_file_joins(conn->proxy->hosts_file, &conn->target.host, &named.host)) {
        conn->target = named;
        return 0;
    }
    if (conn->proxy->config.policy.net.same_host)
        return tell_guarded(conn->proxy, &conn->target, "the TLS server name of another host", "",
                            failure);
    return admit_unread(conn->proxy, &named, failure);
}

static bool is_terminated(const struct conn *conn)
{
    const struct policy *policy = &conn->proxy->config.policy;
    return policy_can_terminate(policy, &conn->target.host, conn->target.port) &&
           (!policy->net.tls.only_where_needed || route_must_read(conn) ||
            inject_has_secrets(conn->proxy, &conn->target));
}

/* The server chooses the version, as it would without the proxy. If it cannot be reached, a client
 * that has HTTP/1 learns why from the answer to its first request. */
static enum next negotiate(struct conn *conn, const struct hello *hello)
{
    struct failure failure;
    enum tls_offer offer = hello->offers_http1 ? TLS_OFFER_BOTH : TLS_OFFER_HTTP2;
    if (hello->offers_http2 && route_open(conn, &failure) == 0 &&
        route_secure(conn, offer, &failure) == 0 && tls_chose_http2(&conn->server))
        return NEXT_HTTP2;
    if (hello->offers_http1)
        return NEXT_HTTP;
    if (!hello->offers_http2 || conn->server.fd >= 0)
        tell_guarded(conn->proxy, &conn->target,
                     "terminated TLS carries only HTTP, and the client and server share no version",
                     TLS_EXCLUDE_FIX, &failure);
    return NEXT_CLOSE;
}

static enum next screen_tls(struct conn *conn, const struct hello *hello)
{
    struct failure failure;
    if (hello->name[0] && check_name(conn, hello->name, &failure) < 0)
        return NEXT_CLOSE;
    if (!is_terminated(conn))
        return NEXT_RELAY;
    enum next next = negotiate(conn, hello);
    if (next == NEXT_CLOSE ||
        tls_accept(conn->proxy, &conn->client, &conn->target.host,
                   next == NEXT_HTTP2 ? TLS_OFFER_HTTP2 : TLS_OFFER_HTTP1, &failure.err) == 0)
        return next;
    if (failure.err.code == EPROTO)
        tell_notice(conn->proxy, "%s; if the client pins certificates, " TLS_EXCLUDE_FIX,
                    failure.err.text);
    return NEXT_CLOSE;
}

/* What a stream must not turn out to be, after its first bytes have gone on unread. */
struct suspicion {
    int (*check)(const void *seen, size_t len); /* 0 while too early; -EPROTO once it is not */
    const char *reason;
};

static int check_for_hello(const void *seen, size_t len)
{
    return (int)hello_parse(seen, len, &(struct hello){ 0 });
}

static const struct suspicion odd_hello = { check_for_hello, "a malformed TLS ClientHello" },
                              odd_request = { http_sniff, "an HTTP request line in pieces" };

static enum next refuse(struct conn *conn, const struct suspicion *suspicion)
{
    struct failure failure;
    tell_guarded(conn->proxy, &conn->target, suspicion->reason, "", &failure);
    return NEXT_CLOSE;
}

/* No real client opens TLS or HTTP like this, but a server might take it so, and another protocol
 * may be waiting for its answer. So the bytes go on as they come, short of those that settle it. */
static enum next watch(struct conn *conn, const struct suspicion *suspicion)
{
    struct stream *client = &conn->client;
    AUTO_BUF struct buf seen = { 0 };
    task_limit(0);
    for (;;) {
        buf_add(&seen, stream_bytes(client), stream_held(client));
        int verdict = suspicion->check(seen.data, seen.len);
        if (verdict != 0)
            return verdict == -EPROTO ? NEXT_RELAY : refuse(conn, suspicion);
        if (stream_pump(client, &conn->server, stream_held(client)) < 0 ||
            stream_wait_either(client, &conn->server) < 0)
            return NEXT_CLOSE;
        /* A server of either says nothing so early, unless it gives up. */
        if (stream_held(client) == 0)
            return NEXT_RELAY;
    }
}

static enum next screen_plain(struct conn *conn)
{
    const struct net_policy *net = &conn->proxy->config.policy.net;
    struct stream *client = &conn->client;
    bool shared_server = conn->target.port == 80 && !host_is_loopback(&conn->target.host);
    bool needed = route_must_read(conn) || net->same_host || net->stripped.len > 0 ||
                  inject_in_plaintext(conn->proxy, &conn->target);
    /* This server may also answer for a host that has request rules. */
    bool wary = net->requests.len > 0 && !net->tls.only_where_needed;
    if (!shared_server && !needed && !wary)
        return NEXT_RELAY;
    int verdict;
    while ((verdict = http_sniff(stream_bytes(client), stream_held(client))) == 0) {
        if (!shared_server && !needed)
            return watch(conn, &odd_request);
        if (stream_fill(client) < 0)
            return client->ended ? NEXT_RELAY : NEXT_CLOSE;
    }
    if (verdict == -EPROTONOSUPPORT && (needed || wary))
        return NEXT_HTTP2;
    return verdict > 0 ? NEXT_HTTP : NEXT_RELAY;
}

static enum next screen(struct conn *conn)
{
    struct stream *client = &conn->client;
    struct hello hello;
    ssize_t used;
    task_limit(HEAD_MS);
    while ((used = hello_parse(stream_bytes(client), stream_held(client), &hello)) == 0) {
        if (hello.is_doubtful)
            return conn->server.fd < 0 ? NEXT_RELAY : watch(conn, &odd_hello);
        if (stream_fill(client) < 0)
            return NEXT_CLOSE;
    }
    if (used > 0)
        return screen_tls(conn, &hello);
    return used == -EPROTO ? screen_plain(conn) : refuse(conn, &odd_hello);
}

static enum next await_first_bytes(struct conn *conn)
{
    bool is_open = conn->server.fd >= 0,
         is_web = conn->target.port == 80 || conn->target.port == 443;
    if (!is_open && !route_must_read(conn))
        return NEXT_HTTP; /* for an upstream proxy, which takes only requests on port 80 */
    task_limit(is_open || is_web ? 0 : SILENCE_MS);
    int result = stream_wait_either(&conn->client, &conn->server);
    if (stream_held(&conn->client) > 0)
        return screen(conn);
    /* A server that speaks first speaks neither TLS nor HTTP. */
    return result == (is_open ? 0 : -ETIMEDOUT) ? NEXT_RELAY : NEXT_CLOSE;
}

void tunnel_serve(struct conn *conn)
{
    struct failure failure;
    enum next next = await_first_bytes(conn);
    task_limit(0);
    if (next == NEXT_HTTP) {
        http_serve_tunnel(conn);
        return;
    }
    if (next == NEXT_CLOSE)
        return;
    if ((next == NEXT_RELAY && admit_unread(conn->proxy, &conn->target, &failure) < 0) ||
        route_open(conn, &failure) < 0)
        conn->client.broken = true;
    else if (next == NEXT_HTTP2)
        http_serve_h2(conn);
    else
        stream_relay(&conn->client, &conn->server);
}
