#include "proxy/route.h"

#include "proxy/admit.h"
#include "proxy/dial.h"
#include "proxy/dns/hosts_file.h"
#include "proxy/dns/names.h"
#include "proxy/task.h"
#include "proxy/tell.h"
#include "proxy/upstream.h"

#include <errno.h>
#include <string.h>

enum fit {
    FIT_NONE,
    FIT_UNLISTED,
    FIT_OTHER_PORT,
    FIT_LISTED_ADDRESS,
    FIT_ALLOWED,
};

static enum fit judge_name(const struct policy *policy, const struct host *name, uint16_t port,
                           bool loopback)
{
    if (host_is_loopback(name))
        return FIT_NONE;
    if (policy_decide_host(policy, name, port).verdict == VERDICT_ALLOW)
        return FIT_ALLOWED;
    if (policy_opens_some_port(policy, name, VERDICT_ALLOW))
        return FIT_OTHER_PORT;
    return loopback ? FIT_NONE : FIT_UNLISTED;
}

/* An address may have several names, and a socket does not say which was meant. The one that the
 * policy knows best is taken; a ClientHello or a Host header is checked later all the same. */
void route_recover_name(struct proxy *proxy, struct target *target)
{
    const struct policy *policy = &proxy->config.policy;
    const struct host literal = target->host;
    if (!literal.is_address || names_find(proxy->names, &literal.address, &target->host))
        return;

    struct decision own =
        policy_decide_resolved(policy, &literal, &literal.address, target->port, false);
    if (own.rule && own.verdict == VERDICT_DENY)
        return;
    enum fit best = own.rule ? FIT_LISTED_ADDRESS : FIT_NONE;
    vec_each (line, proxy->hosts_file) {
        struct host name;
        if (!address_equal(&line->address, &literal.address) ||
            !host_parse(line->name, strlen(line->name), &name))
            continue;
        enum fit fit = judge_name(policy, &name, target->port, host_is_loopback(&literal));
        if (fit > best) {
            best = fit;
            target->host = name;
        }
    }
}

static int open_server(struct conn *conn, bool plain_http, struct failure *failure)
{
    const struct upstream *upstream = upstream_for(conn->proxy, &conn->target, plain_http);
    int fd = !upstream    ? dial_checked(conn->proxy, &conn->target, failure)
             : plain_http ? upstream_connect(conn->proxy, upstream, failure)
                          : upstream_tunnel(conn->proxy, upstream, &conn->target, failure);
    task_limit(0);
    if (fd < 0)
        return fd;
    tell_reached(conn->proxy, &conn->target);
    conn->server = stream_of(fd);
    conn->carrier = plain_http ? upstream : NULL;
    return 0;
}

bool route_must_read(const struct conn *conn)
{
    const struct policy *policy = &conn->proxy->config.policy;
    return policy->net.read_all ||
           policy_find_request_rule(policy, &conn->target.host, conn->target.port);
}

int route_open(struct conn *conn, struct failure *failure)
{
    return conn->server.fd < 0 ? open_server(conn, false, failure) : 0;
}

int route_tunnel(struct conn *conn, struct failure *failure)
{
    if (admit(conn->proxy, &conn->target, failure) < 0)
        return err_result(&failure->err);
    if (route_must_read(conn) ||
        (conn->target.port == 80 && upstream_for(conn->proxy, &conn->target, true)))
        return 0;
    return open_server(conn, false, failure);
}

int route_requests(struct conn *conn, bool secure, struct failure *failure)
{
    stream_close(&conn->server);
    if (admit(conn->proxy, &conn->target, failure) < 0 || open_server(conn, !secure, failure) < 0)
        return err_result(&failure->err);
    return secure ? route_secure(conn, TLS_OFFER_HTTP1, failure) : 0;
}

int route_secure(struct conn *conn, enum tls_offer offer, struct failure *failure)
{
    if (tls_connect(conn->proxy, &conn->server, &conn->target.host, offer, &failure->err) == 0)
        return 0;
    stream_close(&conn->server);
    failure->blame = BLAME_NETWORK;
    tell_notice(conn->proxy, "%s%s", failure->err.text,
                failure->err.code == EPROTO
                    ? "; to let the command judge this server, " TLS_EXCLUDE_FIX
                    : "");
    return err_result(&failure->err);
}

void route_hand_over(struct conn *conn, uint16_t port)
{
    struct failure failure;
    conn->target = (struct target){ { .text = "localhost" }, port };
    int fd = dial_unchecked(conn->proxy, &conn->target, &failure);
    if (fd < 0) {
        tell_notice(conn->proxy, "the proxy that httpProxyPort or socksProxyPort names: %s",
                    failure.err.text);
        return;
    }
    conn->server = stream_of(fd);
    stream_relay(&conn->client, &conn->server);
}
