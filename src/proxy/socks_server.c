#include "proxy/socks_server.h"

#include "proxy/route.h"
#include "proxy/task.h"
#include "proxy/tunnel.h"
#include "wire/socks.h"

#include <errno.h>
#include <string.h>

static int greet(struct stream *client)
{
    ssize_t used;
    while ((used = socks_parse_greeting(stream_bytes(client), stream_held(client))) == 0)
        if (stream_fill(client) < 0)
            return -1;
    if (used == -EBADMSG)
        return -1;
    uint8_t choice[] = { SOCKS_VERSION, used < 0 ? SOCKS_NO_METHOD : SOCKS_NO_LOGIN };
    if (stream_write(client, choice, sizeof choice) < 0 || used < 0)
        return -1;
    stream_use(client, (size_t)used);
    return 0;
}

static enum socks_reply open_target(struct conn *conn)
{
    struct stream *client = &conn->client;
    struct socks_target request;
    ssize_t used;
    while ((used = socks_parse_request(stream_bytes(client), stream_held(client), &request)) == 0)
        if (stream_fill(client) < 0)
            return SOCKS_FAILED;
    if (used < 0)
        return used == -ENOTSUP ? SOCKS_COMMAND_UNSUPPORTED : SOCKS_FAILED;
    stream_use(client, (size_t)used);

    conn->target.port = request.port;
    if (!host_parse(request.host, strlen(request.host), &conn->target.host))
        return SOCKS_NOT_ALLOWED;
    route_recover_name(conn->proxy, &conn->target);
    struct failure failure;
    if (route_tunnel(conn, &failure) == 0)
        return SOCKS_SUCCEEDED;
    if (failure.blame == BLAME_HOST_LISTS || failure.blame == BLAME_GUARD)
        return SOCKS_NOT_ALLOWED;
    return failure.err.code == ECONNREFUSED ? SOCKS_CONNECTION_REFUSED : SOCKS_HOST_UNREACHABLE;
}

void socks_serve(struct conn *conn)
{
    uint16_t users_own = conn->proxy->config.policy.net.socks_proxy_port;
    if (users_own) {
        route_hand_over(conn, users_own);
        return;
    }
    task_limit(HEAD_MS);
    if (greet(&conn->client) < 0)
        return;
    enum socks_reply code = open_target(conn);
    uint8_t reply[10] = { SOCKS_VERSION, (uint8_t)code, 0, 1 }; /* bound to 0.0.0.0:0 */
    if (stream_write(&conn->client, reply, sizeof reply) == 0 && code == SOCKS_SUCCEEDED)
        tunnel_serve(conn);
}
