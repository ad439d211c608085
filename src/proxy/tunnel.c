#include "proxy/tunnel.h"

#include "base/text.h"
#include "proxy/admit.h"
#include "proxy/hosts_file.h"
#include "proxy/http_server.h"
#include "proxy/inject.h"
#include "proxy/task.h"
#include "proxy/tell.h"
#include "proxy/tls.h"
#include "wire/hello.h"

#include <errno.h>

enum next {
    NEXT_CLOSE,
    NEXT_RELAY,
    NEXT_HTTP,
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
        hosts_file_joins(conn->proxy->hosts_file, &conn->target.host, &named.host))
        conn->target = named;
    return 0;
}

static enum next screen_tls(struct conn *conn, const struct hello *hello)
{
    struct proxy *proxy = conn->proxy;
    const struct tls_policy *tls = &proxy->config.policy.net.tls;
    struct failure failure;
    if (hello->name[0] && check_name(conn, hello->name, &failure) < 0)
        return NEXT_CLOSE;
    if (!tls->terminate || host_rules_find(&tls->exclude, &conn->target.host, conn->target.port))
        return NEXT_RELAY;
    if (!hello->offers_http1) {
        tell_guarded(proxy, &conn->target,
                     "terminated TLS carries only HTTP/1, which this client does not offer",
                     TLS_EXCLUDE_FIX, &failure);
        return NEXT_CLOSE;
    }
    if (tls_accept(proxy, &conn->client, &conn->target.host, &failure.err) == 0)
        return NEXT_HTTP;
    if (failure.err.code == EPROTO)
        tell_notice(proxy, "%s; if the client pins certificates, " TLS_EXCLUDE_FIX,
                    failure.err.text);
    return NEXT_CLOSE;
}

static enum next screen_plain(struct conn *conn)
{
    struct stream *client = &conn->client;
    bool shared_server = conn->target.port == 80 && !host_is_loopback(&conn->target.host);
    if (!shared_server && !inject_in_plaintext(conn->proxy, &conn->target))
        return NEXT_RELAY;
    int verdict;
    while ((verdict = http_sniff(stream_bytes(client), stream_held(client))) == 0)
        if (stream_fill(client) < 0)
            return client->ended ? NEXT_RELAY : NEXT_CLOSE;
    return verdict > 0 ? NEXT_HTTP : NEXT_RELAY;
}

static enum next screen(struct conn *conn)
{
    struct stream *client = &conn->client;
    struct hello hello;
    ssize_t used;
    task_limit(HEAD_MS);
    while ((used = hello_parse(stream_bytes(client), stream_held(client), &hello)) == 0)
        if (stream_fill(client) < 0)
            return NEXT_CLOSE;
    if (used > 0)
        return screen_tls(conn, &hello);
    if (used == -EPROTO)
        return screen_plain(conn);
    struct failure failure;
    tell_guarded(conn->proxy, &conn->target, "a malformed TLS ClientHello", "", &failure);
    return NEXT_CLOSE;
}

void tunnel_serve(struct conn *conn)
{
    enum next next = NEXT_HTTP;
    task_limit(0);
    if (conn->server.fd >= 0) {
        if (stream_wait_either(&conn->client, &conn->server) < 0)
            return;
        /* A server that speaks first speaks neither TLS nor HTTP. */
        next = stream_held(&conn->client) ? screen(conn) : NEXT_RELAY;
    }
    if (next == NEXT_RELAY)
        stream_relay(&conn->client, &conn->server);
    else if (next == NEXT_HTTP)
        http_serve_tunnel(conn);
}
