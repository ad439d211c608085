#include "proxy/upstream.h"

#include "base/fd.h"
#include "base/text.h"
#include "proxy/dial.h"
#include "proxy/stream.h"
#include "proxy/task.h"
#include "proxy/tell.h"
#include "proxy/tls.h"
#include "wire/encoding.h"

#include <errno.h>
#include <strings.h>

/* A proxy's address and NO_PROXY are read as curl and Go read them. */

static const char *basic_login(struct arena *arena, const char *userinfo, size_t len)
{
    AUTO_BUF struct buf login = { 0 }, encoded = { 0 };
    percent_decode(&login, userinfo, len);
    if (!memchr(userinfo, ':', len))
        buf_putc(&login, ':');
    base64_encode(&encoded, login.data, login.len, BASE64_PADDED);
    return arena_printf(arena, "Basic %s", buf_str(&encoded));
}

/* A fault never quotes the URL, which may hold a password. */
static struct upstream parse_url(struct arena *arena, const char *url)
{
    struct upstream out = { .tls = strncasecmp(url, "https://", 8) == 0 };
    const char *rest = strstr(url, "://");
    if (rest && !out.tls && strncasecmp(url, "http://", 7) != 0)
        return (struct upstream){ .fault = "only http:// and https:// proxies are supported" };
    rest = rest ? rest + 3 : url;

    const char *at = strrchr(rest, '@');
    if (at) {
        out.login = basic_login(arena, rest, (size_t)(at - rest));
        rest = at + 1;
    }
    out.place.port = out.tls ? 443 : 80;
    if (!host_port_parse(rest, strcspn(rest, "/"), &out.place.host, &out.place.port))
        out.fault = "its value is not http://[USER:PASSWORD@]HOST[:PORT]";
    return out;
}

static bool item_covers(const char *item, const struct target *target)
{
    const struct host *host = &target->host;
    struct address_range range;
    if (text_is(item, "*"))
        return true;
    if (address_range_parse(item, &range))
        return host->is_address && address_in_range(&host->address, &range);

    struct host_entry entry = { .kind = HOST_EXACT };
    item += strspn(item, "*.");
    if (!host_port_parse(item, strlen(item), &entry.host, &entry.port))
        return false;
    if (host_entry_matches(&entry, host, target->port))
        return true;
    entry.kind = HOST_SUBDOMAINS;
    return host_entry_matches(&entry, host, target->port);
}

static bool is_bypassed(const char *no_proxy, const struct target *target)
{
    AUTO_BUF struct buf list = { 0 };
    buf_puts(&list, no_proxy ? no_proxy : "");
    for (char *rest = list.data; rest;)
        if (item_covers(strsep(&rest, ", \t"), target))
            return true;
    return host_is_loopback(&target->host);
}

static const struct upstream *parse(struct arena *arena, const char *url)
{
    if (!url)
        return NULL;
    struct upstream *upstream = arena_new(arena, struct upstream);
    *upstream = parse_url(arena, url);
    return upstream;
}

void upstreams_init(struct proxy *proxy)
{
    proxy->http_upstream = parse(&proxy->arena, proxy->config.http_proxy);
    proxy->tunnel_upstream = parse(&proxy->arena, proxy->config.https_proxy);
}

const struct upstream *upstream_for(const struct proxy *proxy, const struct target *target,
                                    bool plain_http)
{
    const struct upstream *upstream = plain_http ? proxy->http_upstream : proxy->tunnel_upstream;
    return upstream && !is_bypassed(proxy->config.no_proxy, target) ? upstream : NULL;
}

/* Completes an error that says what the upstream proxy did. */
static int blame(struct proxy *proxy, struct failure *failure)
{
    failure->blame = BLAME_UPSTREAM;
    err_prefix(&failure->err, "upstream proxy");
    tell_notice(proxy, "%s", failure->err.text);
    return err_result(&failure->err);
}

int upstream_refused(struct proxy *proxy, const struct upstream *upstream,
                     const struct target *target, const struct http_head *response,
                     struct failure *failure)
{
    const char *advice = response->status != 407 ? ""
                         : upstream->login       ? "; check the login in HTTPS_PROXY and HTTP_PROXY"
                                           : "; it wants a login in HTTPS_PROXY and HTTP_PROXY";
    err_format(&failure->err, ECONNREFUSED, "%s refused %s with %u %.80s%s",
               tell_target(&upstream->place).text, tell_target(target).text, response->status,
               response->reason, advice);
    return blame(proxy, failure);
}

static void run_bridge(void *argument)
{
    struct stream *ends = argument;
    AUTO_STREAM struct stream near = ends[0], far = ends[1];
    stream_relay(&near, &far);
}

/* Hides the proxy's own TLS behind a plain socket, inside which there may be more TLS. */
static int bridge(struct stream *secured, struct err *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
        return err_sys(err, "create a socket pair");
    task_detach(run_bridge, (struct stream[]){ stream_of(pair[0]), *secured });
    *secured = (struct stream){ .fd = -1 };
    return pair[1];
}

int upstream_connect(struct proxy *proxy, const struct upstream *upstream, struct failure *failure)
{
    int fd = upstream->fault
                 ? err_set(&failure->err, EHOSTUNREACH,
                           "check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY: %s", upstream->fault)
                 : dial_unchecked(proxy, &upstream->place, failure);
    if (fd >= 0 && upstream->tls) {
        AUTO_STREAM struct stream stream = stream_of(fd);
        fd = tls_connect(proxy, &stream, &upstream->place.host, TLS_OFFER_HTTP1, &failure->err);
        if (fd == 0)
            fd = bridge(&stream, &failure->err);
    }
    return fd < 0 ? blame(proxy, failure) : fd;
}

/* Peeks, and takes only the head: what follows belongs to the tunnel. */
static int read_reply(struct arena *arena, int fd, struct http_head *out)
{
    AUTO_BUF struct buf head = { 0 };
    for (;;) {
        int result = task_wait_fd(fd, POLLIN);
        char *room = buf_reserve(&head, HTTP_HEAD_MAX);
        ssize_t len = result < 0 ? result : recv(fd, room, HTTP_HEAD_MAX, MSG_PEEK);
        ssize_t used =
            len > 0 ? http_parse_response(arena, head.data, head.len + (size_t)len, out) : -1;
        if (used < 0 || (len = recv(fd, room, used ? (size_t)used - head.len : (size_t)len, 0)) < 0)
            return -1;
        if (used > 0)
            return 0;
        buf_commit(&head, (size_t)len);
    }
}

int upstream_tunnel(struct proxy *proxy, const struct upstream *upstream,
                    const struct target *target, struct failure *failure)
{
    int fd = upstream_connect(proxy, upstream, failure);
    if (fd < 0)
        return fd;
    AUTO_STREAM struct stream stream = stream_of(fd);
    AUTO_ARENA struct arena arena = { 0 };
    struct target_text name = tell_target(target);
    struct http_head request = { "CONNECT", name.text, .minor = 1 }, reply;
    http_set(&arena, &request, "Host", name.text);
    if (upstream->login)
        http_set(&arena, &request, "Proxy-Authorization", upstream->login);
    AUTO_BUF struct buf bytes = { 0 };
    http_write_head(&bytes, &request);

    if (stream_write(&stream, bytes.data, bytes.len) < 0 || read_reply(&arena, fd, &reply) < 0) {
        err_format(&failure->err, EHOSTUNREACH, "%s gave no HTTP answer for %s",
                   tell_target(&upstream->place).text, name.text);
        return blame(proxy, failure);
    }
    if (reply.status / 100 != 2)
        return upstream_refused(proxy, upstream, target, &reply, failure);
    return fd_move(&stream.fd);
}
